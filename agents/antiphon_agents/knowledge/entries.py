"""What agents have learned: storing it, recalling it, and how far to trust it."""

import json
import time
from collections.abc import Sequence
from typing import Any

import anyio.to_thread
import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from ..errors import InputError
from ..storage.database import Database
from .feedback import Feedback, digest_of, lock_thread
from .files import has_changed, is_url
from .index import Index, make_cards
from .questions import key_of
from .records import OPERATOR, Entry, Passage, Verdict
from .tables import citations, documents, entries, objections, votes

ENTRY = TypeAdapter(Entry)
WEIGHTS = {
    "correct": 0.1,
    "partial": -0.05,
    "incorrect": -0.2,
    "confirmed": 0.1,
    "contradicted": -0.3,
}
LEAST_CONFIDENCE, MOST_CONFIDENCE = 0.3, 0.99
LEAST_RELATED = 0.3
MOST_WORDS = 24
OUTLIVED = SOURCE_CHANGED, EXPIRED = "Its source has changed.", "It has expired."
"""One that is retired for another reason was wrong. Its answer is not learned again."""

_unreviewed = sa.select(sa.func.count()).where(
    objections.c.entry_id == entries.c.id, ~objections.c.is_reviewed
)
OBJECTIONS = _unreviewed.scalar_subquery()
ALL = sa.select(entries, OBJECTIONS.label("objections"))
NEWEST_FIRST = entries.c.created_at.desc(), entries.c.id.desc()


class Entries:
    def __init__(self, database: Database, index: Index) -> None:
        self._database, self._index = database, index
        self.feedback = Feedback(database)

    async def add(self, entry: Entry) -> bool:
        """False for a caller's words with no stored thread, since nothing would delete them.

        A caller's entry stays out of the index, which keeps traces of what is deleted from it.
        """
        indexed = [] if entry.thread_id else [entry.question]
        cards = await make_cards(indexed, indexed)
        cited = {passage.location for passage in entry.evidence if passage.version}
        row = ENTRY.dump_python(entry, mode="json", exclude={"objections"})
        async with self._database.transaction() as connection:
            is_orphan = entry.thread_id and not await lock_thread(connection, entry.thread_id)
            if is_orphan and entry.status == "pending":
                return False
            await connection.execute(entries.insert().values(row))
            if cards:
                await self._index.replace(connection, _shelf(entry.agent), entry.id, cards)
            for location in cited:
                await connection.execute(
                    citations.insert().values(location=location, entry_id=entry.id)
                )
        return True

    async def find(self, entry_id: str) -> Entry | None:
        found = await self._read(ALL.filter_by(id=entry_id)) if entry_id.isprintable() else []
        return found[0] if found else None

    async def page(
        self, limit: int, before: tuple[float, str] | None = None, **filters: Any
    ) -> list[Entry]:
        """The newest that precede the one with this creation time and id."""
        query = _filtered(**filters)
        if before:
            query = query.where(sa.tuple_(entries.c.created_at, entries.c.id) < before)
        return await self._read(query.order_by(*NEWEST_FIRST).limit(limit))

    async def search(self, agent: str, text: str, limit: int, **filters: Any) -> list[Entry]:
        """Those that have all of its words, then those on the same subject. None is retired."""
        live = _filtered(agent=agent, **filters).where(entries.c.status != "retired")
        written = sa.cast(entries.c.question, sa.Text) + sa.cast(entries.c.answer, sa.Text)
        wanted = (json.dumps(word.strip(",.?"))[1:-1] for word in text.split()[:MOST_WORDS])
        having = live.where(*(written.icontains(word, autoescape=True) for word in wanted))
        exact = await self._read(having.order_by(*NEWEST_FIRST).limit(limit))
        found = await self._index.search(_shelf(agent), text, max(limit, 50))
        ids = [f.owner for f in found if f.shares_words or f.similarity >= LEAST_RELATED]
        related = await self._read(live.where(entries.c.id.in_(ids)))
        related.sort(key=lambda entry: ids.index(entry.id))
        return [*{entry.id: entry for entry in (*exact, *related)}.values()][:limit]

    async def answering(
        self, agent: str, question: str, *, or_rejected: bool = False
    ) -> list[Entry]:
        """Those for this very question, pending ones too: the operator's, then the most trusted."""
        key = await anyio.to_thread.run_sync(key_of, question)
        same = [
            entry
            for entry in await self._read(ALL.filter_by(agent=agent, question_key=key))
            if entry.status != "retired" or (or_rejected and entry.retired_because not in OUTLIVED)
        ]
        for outdated in await anyio.to_thread.run_sync(_outdated, same) if same else ():
            await self.retire(outdated.id, SOURCE_CHANGED)
            same.remove(outdated)
        return sorted(same, key=lambda entry: (bool(entry.thread_id), -entry.confidence))

    async def recall(self, agent: str, question: str, caller: str | None = None) -> Entry | None:
        """A caller who has found fault with an entry does not get it again."""
        for entry in await self.answering(agent, question):
            if entry.status == "active" and not (
                caller and await self.feedback.has_objected(entry.id, caller)
            ):
                return entry
        return None

    async def is_current(self, agent: str, evidence: Sequence[Passage]) -> bool:
        versions = sa.select(documents.c.location, documents.c.version).filter_by(agent=agent)
        versions = versions.where(
            documents.c.location.in_([p.location for p in evidence if p.version])
        )
        async with self._database.transaction() as connection:
            indexed = {row.location: row.version for row in await connection.execute(versions)}
        fetched = (each for each in evidence if each.version and is_url(each.location))
        return all(indexed.get(each.location) == each.version for each in fetched) and not (
            await anyio.to_thread.run_sync(_has_changed, evidence)
        )

    async def note_use(self, entry_id: str) -> None:
        used = {"uses": entries.c.uses + 1, "last_used_at": time.time()}
        async with self._database.transaction() as connection:
            await connection.execute(entries.update().filter_by(id=entry_id).values(used))

    async def rate(self, entry_id: str, verdict: Verdict, caller: str = OPERATOR) -> None:
        """The operator's own verdict, or one that the operator passes on from a caller."""
        if caller != OPERATOR:
            thread_id = await self.feedback.thread_of(caller)
            await self.feedback.note(entry_id, caller, verdict, thread_id)
            return
        await self.vote(entry_id, f"caller {OPERATOR}", verdict)
        async with self._database.transaction() as connection:
            reviewed = objections.update().filter_by(entry_id=entry_id).values(is_reviewed=True)
            await connection.execute(reviewed)

    async def vote(self, entry_id: str, voter: str, verdict: str) -> None:
        """By the operator or the operator's research. It replaces that voter's earlier one."""
        key, own = {"entry_id": entry_id, "voter": digest_of(voter)}, entries.c.id == entry_id
        total = sa.select(sa.func.sum(votes.c.weight)).filter_by(entry_id=entry_id)
        async with self._database.transaction() as connection:
            first = await connection.scalar(
                sa.select(entries.c.first_confidence).where(own).with_for_update()
            )
            if first is None:
                return
            await connection.execute(votes.delete().filter_by(**key))
            await connection.execute(votes.insert().values(**key, weight=WEIGHTS[verdict]))
            confidence = round(
                min(MOST_CONFIDENCE, max(0, first + await connection.scalar(total))), 3
            )
            await connection.execute(entries.update().where(own).values(confidence=confidence))
            if confidence < LEAST_CONFIDENCE:
                await self._retire(connection, own, "Its confidence fell too low.")

    async def approve(self, entry: Entry) -> None:
        if entry.status == "retired":
            raise InputError(f"A retired entry cannot be approved. {entry.retired_because}")
        pending = entries.update().filter_by(id=entry.id, status="pending")
        async with self._database.transaction() as connection:
            await connection.execute(pending.values(status="active"))

    async def retire(self, entry_id: str, reason: str = "The operator retired it.") -> None:
        async with self._database.transaction() as connection:
            await self._retire(connection, entries.c.id == entry_id, reason)

    async def retire_citing(self, connection: AsyncConnection, agent: str, location: str) -> None:
        citing = entries.c.id.in_(sa.select(citations.c.entry_id).filter_by(location=location))
        await self._retire(connection, citing & (entries.c.agent == agent), SOURCE_CHANGED)

    async def delete(self, entry: Entry) -> None:
        async with self._database.transaction() as connection:
            await connection.execute(entries.delete().filter_by(id=entry.id))
            await self._index.replace(connection, _shelf(entry.agent), entry.id, [])

    async def delete_of_threads(self, thread_ids: Sequence[str]) -> None:
        """For threads in an agent's own store, which have no row here for a trigger to follow."""
        async with self._database.transaction() as connection:
            for table in (entries, objections):
                await connection.execute(table.delete().where(table.c.thread_id.in_(thread_ids)))

    async def _retire(
        self, connection: AsyncConnection, which: sa.ColumnElement[bool], reason: str
    ) -> None:
        retiring = entries.update().where(which, entries.c.status != "retired")
        retiring = retiring.values(status="retired", retired_because=reason, expires_at=None)
        for row in await connection.execute(retiring.returning(entries.c.id, entries.c.agent)):
            if reason in OUTLIVED:
                await self._index.replace(connection, _shelf(row.agent), row.id, [])

    async def _read(self, query: sa.Select[Any]) -> list[Entry]:
        async with self._database.transaction() as connection:
            await self._retire(connection, entries.c.expires_at <= time.time(), EXPIRED)
            rows = (await connection.execute(query)).mappings()
        return [ENTRY.validate_python(dict(row)) for row in rows]


def _filtered(
    agent: str | None = None,
    topic: str | None = None,
    status: str | None = None,
    flagged: bool = False,
) -> sa.Select[Any]:
    equal_to = {"agent": agent, "topic": topic and topic.strip().casefold(), "status": status}
    query = ALL.filter_by(**{name: value for name, value in equal_to.items() if value})
    return query.where(OBJECTIONS > 0) if flagged else query


def _shelf(agent: str) -> str:
    return f"knowledge:{agent}"


def _outdated(found: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in found if _has_changed(entry.evidence)]


def _has_changed(evidence: Sequence[Passage]) -> bool:
    return any(has_changed(passage.location, passage.version) for passage in evidence)
