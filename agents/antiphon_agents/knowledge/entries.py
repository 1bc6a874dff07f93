"""What agents have learned: storing it, recalling it, and how far to trust it."""

import hashlib
import time
from collections.abc import Sequence
from typing import Any

import anyio.to_thread
import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from ..errors import InputError
from ..storage.database import Database
from .files import has_changed, is_url
from .index import Index, make_cards
from .records import Entry, Passage
from .sameness import ask_the_same
from .tables import citations, documents, entries, votes

ENTRY = TypeAdapter(Entry)
WEIGHTS = {
    "correct": 0.1,
    "partial": -0.05,
    "incorrect": -0.2,
    "confirmed": 0.1,
    "contradicted": -0.3,
}
LEAST_CONFIDENCE, MOST_CONFIDENCE = 0.3, 0.99
LEAST_SIMILARITY, LEAST_RELATED = 0.5, 0.3
CANDIDATES = 8
OUTLIVED = SOURCE_CHANGED, EXPIRED = "Its source has changed.", "It has expired."
"""One that is retired for another reason was wrong. It stays indexed, not to be learned again."""


class Entries:
    def __init__(self, database: Database, index: Index) -> None:
        self._database, self._index = database, index

    async def add(self, entry: Entry) -> None:
        cards = await make_cards([entry.question], [entry.question])
        cited = {passage.location for passage in entry.evidence if passage.version}
        async with self._database.transaction() as connection:
            await connection.execute(entries.insert().values(ENTRY.dump_python(entry, mode="json")))
            await self._index.replace(connection, _shelf(entry.agent), entry.id, cards)
            for location in cited:
                await connection.execute(
                    citations.insert().values(location=location, entry_id=entry.id)
                )

    async def find(self, entry_id: str) -> Entry | None:
        found = (
            await self._read(entries.select().filter_by(id=entry_id))
            if entry_id.isprintable()
            else []
        )
        return found[0] if found else None

    async def page(
        self, limit: int, before: tuple[float, str] | None = None, **equal_to: str | None
    ) -> list[Entry]:
        """The newest that precede the one with this creation time and id."""
        order = entries.c.created_at, entries.c.id
        query = entries.select().filter_by(**_given(equal_to))
        query = query.where(sa.tuple_(*order) < before) if before else query
        return await self._read(query.order_by(*map(sa.desc, order)).limit(limit))

    async def search(
        self, agent: str, text: str, limit: int, **equal_to: str | None
    ) -> list[Entry]:
        """Entries on the same subject, unless they are retired."""
        found = await self._index.search(_shelf(agent), text, max(limit, 50))
        ids = [f.owner for f in found if f.shares_words or f.similarity >= LEAST_RELATED]
        wanted = _given(equal_to).items()
        live = (each for each in await self._in_order(ids) if each.status != "retired")
        return [each for each in live if wanted <= vars(each).items()][:limit]

    async def answering(
        self, agent: str, question: str, *, or_rejected: bool = False
    ) -> list[Entry]:
        """Those for this very question, pending ones too. The most trusted comes first."""
        found = await self._index.search(_shelf(agent), question, CANDIDATES, every_word=True)
        close = (each for each in found if each.similarity >= LEAST_SIMILARITY)
        same = await self._in_order([f.owner for f in close if ask_the_same(f.content, question)])
        same = [entry for entry in same if or_rejected or entry.status != "retired"]
        for outdated in await anyio.to_thread.run_sync(_outdated, same) if same else ():
            await self.retire(outdated.id, SOURCE_CHANGED)
            same.remove(outdated)
        return sorted(same, key=lambda entry: -entry.confidence)

    async def recall(self, agent: str, question: str, caller: str | None = None) -> Entry | None:
        """A caller who has found fault with an entry does not get it again."""
        for entry in await self.answering(agent, question):
            if entry.status == "active" and not (caller and await self._objects(entry, caller)):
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

    async def vote(self, entry_id: str, voter: str, verdict: str) -> None:
        """It replaces that voter's earlier one."""
        key, own = {"entry_id": entry_id, "voter": _digest(voter)}, entries.c.id == entry_id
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
            for table in (votes, citations):
                await connection.execute(table.delete().filter_by(entry_id=entry.id))

    async def _retire(
        self, connection: AsyncConnection, which: sa.ColumnElement[bool], reason: str
    ) -> None:
        retiring = entries.update().where(which, entries.c.status != "retired")
        retiring = retiring.values(status="retired", retired_because=reason, expires_at=None)
        for row in await connection.execute(retiring.returning(entries.c.id, entries.c.agent)):
            if reason in OUTLIVED:
                await self._index.replace(connection, _shelf(row.agent), row.id, [])

    async def _objects(self, entry: Entry, caller: str) -> bool:
        vote = sa.select(votes.c.weight).filter_by(entry_id=entry.id, voter=_digest(caller))
        async with self._database.transaction() as connection:
            return (await connection.scalar(vote) or 0) < 0

    async def _in_order(self, ids: Sequence[str]) -> list[Entry]:
        found = await self._read(entries.select().where(entries.c.id.in_(ids))) if ids else []
        return sorted(
            (e for e in found if e.retired_because not in OUTLIVED), key=lambda e: ids.index(e.id)
        )

    async def _read(self, query: sa.Select[Any]) -> list[Entry]:
        async with self._database.transaction() as connection:
            await self._retire(connection, entries.c.expires_at <= time.time(), EXPIRED)
            rows = (await connection.execute(query)).mappings()
        return [ENTRY.validate_python(dict(row)) for row in rows]


def _given(filters: dict[str, str | None]) -> dict[str, str]:
    return {k: v.strip().casefold() if k == "topic" else v for k, v in filters.items() if v}


def _shelf(agent: str) -> str:
    return f"knowledge:{agent}"


def _digest(voter: str) -> str:
    return hashlib.sha256(voter.encode(errors="replace")).hexdigest()


def _outdated(found: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in found if _has_changed(entry.evidence)]


def _has_changed(evidence: Sequence[Passage]) -> bool:
    return any(has_changed(passage.location, passage.version) for passage in evidence)
