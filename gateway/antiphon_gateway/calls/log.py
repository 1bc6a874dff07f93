"""Calls and their recordings in the database."""

import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from antiphon_agents.storage.database import Database, insert_into

from ..monitoring.webhooks import WebhookOutbox
from ..tables import calls, recordings, replicas
from .record import CallRecord, Outcome

PARTS_AT_ONCE = 60

IS_LIVE = calls.c.outcome.is_(None)


class CallLog:
    def __init__(self, database: Database, webhooks: WebhookOutbox) -> None:
        self.database, self._webhooks = database, webhooks

    async def add(self, record: CallRecord, connection: AsyncConnection) -> None:
        insert = insert_into(connection, calls).on_conflict_do_nothing()
        await connection.execute(insert, asdict(record))
        await self._webhooks.expect(connection, "call", record.id)

    async def update(self, record: CallRecord, parts: dict[int, bytes]) -> None:
        """With more of its recording. A call that has been deleted stays so."""
        was_ended_elsewhere = calls.c.outcome.in_(["hung_up", "resumed"])
        outcome = sa.case((was_ended_elsewhere, calls.c.outcome), else_=record.outcome)
        changes = {"turns": record.turns, "seen_at": record.seen_at, "outcome": outcome}
        update = calls.update().filter_by(id=record.id).values(changes)
        rows = [{"call_id": record.id, "number": n, "data": data} for n, data in parts.items()]
        async with self.database.transaction(can_wait=True) as connection:
            if await connection.scalar(update.returning(calls.c.recorded_until)) and rows:
                insert = insert_into(connection, recordings).on_conflict_do_nothing()
                await connection.execute(insert, rows)

    async def find(self, call_id: str) -> CallRecord | None:
        """By its own id, or by its session's."""
        is_it = (calls.c.id == call_id) | (calls.c.session_id == call_id)
        return next(iter(await self.page(1, None, is_it)), None) if call_id.isprintable() else None

    async def page(
        self, limit: int, before: tuple[float, str] | None, *where: Any, **equal_to: str
    ) -> list[CallRecord]:
        """The newest that precede the one with this creation time and id."""
        order = calls.c.created_at, calls.c.id
        query = calls.select().where(*where).filter_by(**equal_to)
        query = query.where(sa.tuple_(*order) < before) if before else query
        async with self.database.transaction() as connection:
            rows = await connection.execute(query.order_by(*map(sa.desc, order)).limit(limit))
        return [CallRecord(**row) for row in rows.mappings()]

    async def recording(self, call_id: str) -> AsyncIterator[bytes]:
        query = recordings.select().filter_by(call_id=call_id).order_by(recordings.c.number)
        last = -1
        while True:
            async with self.database.transaction() as connection:
                later = query.where(recordings.c.number > last).limit(PARTS_AT_ONCE)
                rows = (await connection.execute(later)).all()
            if not rows:
                return
            last = rows[-1].number
            yield b"".join(row.data for row in rows)

    async def note_alive(self, replica: str) -> None:
        """Its calls are still going on, and those of replicas that have gone are over."""
        ours = calls.update().where(IS_LIVE).filter_by(replica=replica)
        async with self.database.transaction() as connection:
            await connection.execute(ours.values(seen_at=time.time()))
        await self.note_lost(calls.c.replica.not_in(sa.select(replicas.c.id)))

    async def note_end(self, call_id: str, outcome: Outcome) -> None:
        update = calls.update().where(IS_LIVE).filter_by(id=call_id)
        async with self.database.transaction() as connection:
            await connection.execute(update.values(outcome=outcome, seen_at=time.time()))

    async def note_lost(self, which: Any) -> None:
        async with self.database.transaction() as connection:
            await connection.execute(calls.update().where(IS_LIVE, which).values(outcome="lost"))

    async def delete_recordings(self, which: Any) -> None:
        which &= calls.c.recorded_until.is_not(None)
        ids = sa.select(calls.c.id).where(which).with_for_update()  # no part can be on its way
        async with self.database.transaction() as connection:
            await connection.execute(ids)
            await connection.execute(recordings.delete().where(recordings.c.call_id.in_(ids)))
            await connection.execute(calls.update().where(which).values(recorded_until=None))

    async def delete(self, which: Any) -> None:
        await self.delete_recordings(which)
        async with self.database.transaction() as connection:
            await connection.execute(calls.delete().where(which))
