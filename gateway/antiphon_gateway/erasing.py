"""Deleting threads with all that belongs to them, when asked and when they are old."""

import itertools
import time
from collections.abc import Collection

import sqlalchemy as sa

from antiphon_agents.storage.sql import SqlStore, threads
from antiphon_agents.thread import Threads

from .auth import Auth
from .calls.given_state import SOURCES
from .calls.log import IS_LIVE, CallLog
from .calls.public import DAY_SECONDS
from .consultations.service import ConsultationService
from .consultations.store import IS_OPEN
from .errors import Json
from .replicas.message_bus import MessageBus
from .tables import calls, consultations

AT_ONCE = 50
FORGETTING_SECONDS = 3


class Eraser:
    def __init__(
        self,
        store: SqlStore,
        all_threads: Collection[Threads],
        auth: Auth,
        consultation_service: ConsultationService,
        log: CallLog,
        bus: MessageBus,
    ) -> None:
        """`all_threads` are those of the database, and of each agent with a store of its own."""
        self._store, self._all_threads, self._auth = store, all_threads, auth
        self._consultation_service, self._log, self._bus = consultation_service, log, bus
        bus.readers["threads.forget"] = self._forget

    async def erase(self, *thread_ids: str) -> bool:
        """False if there was no such thread. Everyone first stops writing, or it would return."""
        found = [await self._auth.delete_secrets(thread_ids, await self._sources(thread_ids))]
        theirs = consultations.c.thread_id.in_(thread_ids)
        for consultation in await self._consultation_service.store.still_open(theirs):
            await self._consultation_service.cancel(consultation.id)
        await self._forget(bus_message := {"ids": thread_ids})
        await self._bus.deliver("threads.forget", bus_message, FORGETTING_SECONDS)
        await self._consultation_service.delete(theirs)
        await self._consultation_service.delete_knowledge(thread_ids)
        await self._log.delete(calls.c.thread_id.in_(thread_ids))
        found += [await each.delete(*thread_ids) for each in self._all_threads]
        return any(found)

    async def discard_unused(self, thread_id: str) -> None:
        """One that a call has left before anything was said. No other replica knows of it."""
        await self._forget({"ids": [thread_id]})
        await self._log.delete(calls.c.thread_id == thread_id)
        await self._store.delete(thread_id)

    async def erase_older_than(self, days: float) -> None:
        """A thread's age counts from its last change. One that is in use stays."""
        cutoff = time.time() - days * DAY_SECONDS
        await self._log.delete(~IS_LIVE & (calls.c.created_at < cutoff))
        await self._consultation_service.delete(~IS_OPEN & (consultations.c.created_at < cutoff))
        old = sa.select(threads.c.id).where(
            threads.c.updated_at < cutoff,
            ~sa.exists().where(calls.c.thread_id == threads.c.id),
            ~sa.exists().where(consultations.c.thread_id == threads.c.id),
        )
        while True:
            async with self._store.database.transaction() as connection:
                ids = list(await connection.scalars(old.limit(AT_ONCE)))
            if not ids:
                return
            await self.erase(*ids)

    async def _sources(self, thread_ids: Collection[str]) -> list[str]:
        """A secret that names no thread may still hold the state of these."""
        opened = [await each.open(id) for each in self._all_threads for id in thread_ids]
        return [source for thread in opened for source in thread.notes.get(SOURCES, ())]

    async def _forget(self, bus_message: Json) -> None:
        for each, thread_id in itertools.product(self._all_threads, bus_message["ids"]):
            await each.forget(thread_id)
