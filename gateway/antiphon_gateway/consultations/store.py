"""Consultations in the database."""

import time
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from antiphon_agents.consulting.consultation import OPEN, Consultation, Result
from antiphon_agents.errors import BusyError
from antiphon_agents.knowledge.records import Recalled
from antiphon_agents.storage.database import Database, insert_into
from antiphon_agents.symposium.journal import CALL, PHASE, Journal
from antiphon_agents.symposium.records import Phase, Progress

from ..monitoring.webhooks import WebhookOutbox
from ..tables import bus_messages, consultations, journal

CONSULTATION = TypeAdapter(Consultation)
RESULT: TypeAdapter[Result] = TypeAdapter(Result)
PHASES = TypeAdapter(list[Phase])
UNDER_WAY = TypeAdapter(list[Progress])
CURRENT = "current"
"""The journal's key for the phase in progress."""
MOST_OPEN, MOST_OPEN_PER_CALLER = 200, 3

IS_OPEN = consultations.c.status.in_(OPEN)


class ConsultationStore:
    def __init__(self, database: Database, webhooks: WebhookOutbox) -> None:
        self._database, self._webhooks = database, webhooks

    async def add(self, new: Consultation) -> None:
        count = sa.select(sa.func.count()).where(IS_OPEN)
        async with self._database.transaction() as connection:
            if new.is_open and (await connection.scalar(count) or 0) >= MOST_OPEN:
                raise BusyError(f"{MOST_OPEN} consultations are waiting already.")
            own = await connection.scalar(count.where(consultations.c.thread_id == new.thread_id))
            if new.is_open and new.thread_id and (own or 0) >= MOST_OPEN_PER_CALLER:
                raise BusyError(f"This thread has {own} consultations under way already.")
            await connection.execute(
                consultations.insert().values(CONSULTATION.dump_python(new, mode="json"))
            )
            await self._webhooks.expect(connection, "consultation", new.id)

    async def find(self, consultation_id: str) -> Consultation | None:
        if not consultation_id.isprintable():
            return None
        found = await self._read(consultations.select().filter_by(id=consultation_id))
        return found[0] if found else None

    async def still_open(self, *where: Any) -> list[Consultation]:
        query = consultations.select().where(IS_OPEN, *where)
        return await self._read(query.order_by("created_at"))

    async def page(
        self, limit: int, before: tuple[float, str] | None, **equal_to: str
    ) -> list[Consultation]:
        """The newest that precede the one with this creation time and id."""
        order = consultations.c.created_at, consultations.c.id
        query = consultations.select().filter_by(**equal_to)
        query = query.where(sa.tuple_(*order) < before) if before else query
        return await self._read(query.order_by(*map(sa.desc, order)).limit(limit))

    async def advance(
        self, consultation_id: str, result: Result | None = None, **changes: Any
    ) -> Consultation | None:
        """None if it has ended already: an outcome is final."""
        if result:
            kept = result if isinstance(result, Recalled) else replace(result, phases=())
            changes["result"] = RESULT.dump_python(kept, mode="json")  # the journal has the phases
        update = consultations.update().where(IS_OPEN).filter_by(id=consultation_id).values(changes)
        is_passing = journal.c.key.startswith(CALL) | (journal.c.key == CURRENT)
        tidying = journal.delete().filter_by(consultation_id=consultation_id).where(is_passing)
        async with self._database.transaction() as connection:
            row = (await connection.execute(update.returning(consultations))).mappings().first()
            if row and row["status"] not in OPEN:
                await connection.execute(tidying)
        return CONSULTATION.validate_python(dict(row)) if row else None

    async def note_entry(self, consultation_id: str, entry_id: str) -> None:
        update = consultations.update().filter_by(id=consultation_id).values(entry_id=entry_id)
        async with self._database.transaction() as connection:
            await connection.execute(update)

    async def phases(self, consultation_id: str) -> list[Phase]:
        query = sa.select(journal.c.value).filter_by(consultation_id=consultation_id)
        query = query.where(journal.c.key.startswith(PHASE)).order_by(journal.c.created_at)
        async with self._database.transaction() as connection:
            return PHASES.validate_python(list(await connection.scalars(query)))

    async def note_progress(self, consultation_id: str, so_far: list[Progress]) -> None:
        """Of the phase in progress, from its beginning."""
        await self.journal_of(consultation_id).write(
            CURRENT, UNDER_WAY.dump_python(so_far, mode="json")
        )

    async def progress(self, consultation_id: str) -> list[Progress]:
        return UNDER_WAY.validate_python(await self.journal_of(consultation_id).read(CURRENT) or [])

    async def ids(self, which: Any) -> list[str]:
        """Of no more than can be deleted at once."""
        async with self._database.transaction() as connection:
            return list(
                await connection.scalars(sa.select(consultations.c.id).where(which).limit(500))
            )

    async def delete(self, ids: list[str]) -> None:
        """With the messages about them, which wait for long if they are to a replica that died."""
        about_them = sa.or_(*(bus_messages.c.body.contains(each, autoescape=True) for each in ids))
        async with self._database.transaction() as connection:
            await connection.execute(
                bus_messages.delete().where(
                    bus_messages.c.kind.startswith("consultation."), about_them
                )
            )
            await connection.execute(consultations.delete().where(consultations.c.id.in_(ids)))
            await connection.execute(journal.delete().where(journal.c.consultation_id.in_(ids)))

    def journal_of(self, consultation_id: str) -> Journal:
        return _StoredJournal(self._database, consultation_id)

    async def _read(self, query: sa.Select[Any]) -> list[Consultation]:
        async with self._database.transaction() as connection:
            rows = (await connection.execute(query)).mappings()
        return [CONSULTATION.validate_python(dict(row)) for row in rows]


class _StoredJournal(Journal):
    def __init__(self, database: Database, consultation_id: str) -> None:
        self._database, self._own = database, {"consultation_id": consultation_id}

    async def read(self, key: str) -> Any:
        query = sa.select(journal.c.value).filter_by(**self._own, key=key)
        async with self._database.transaction() as connection:
            return await connection.scalar(query)

    async def write(self, key: str, value: Any) -> None:
        row = {**self._own, "key": key, "value": value, "created_at": time.time()}
        owner = sa.select(consultations.c.id).filter_by(id=self._own["consultation_id"])
        async with self._database.transaction() as connection:
            if not await connection.scalar(owner.with_for_update(read=True)):
                return  # it was deleted, and its worker has yet to hear of that
            upsert = insert_into(connection, journal).values(row)
            await connection.execute(
                upsert.on_conflict_do_update(
                    index_elements=[*journal.primary_key], set_={"value": value}
                )
            )
