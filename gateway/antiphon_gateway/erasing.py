"""Deleting threads with all that belongs to them, when asked and when they are old."""

import time

import sqlalchemy as sa

from antiphon_agents.storage.sql import SqlStore, threads
from antiphon_agents.thread import Threads

from .calls.log import IS_LIVE, CallLog
from .calls.public import DAY_SECONDS
from .consultations.desk import Desk
from .consultations.ledger import IS_OPEN
from .errors import Json
from .replicas.mail import Mail
from .tables import calls, consultations

AT_ONCE = 200
FORGETTING_SECONDS = 3


class Eraser:
    def __init__(
        self, store: SqlStore, open_threads: Threads, desk: Desk, log: CallLog, mail: Mail
    ) -> None:
        self._store, self._open, self._desk, self._log = store, open_threads, desk, log
        self._mail = mail
        mail.readers["threads.forget"] = self._forget

    async def erase(self, *thread_ids: str) -> bool:
        """False if there was no such thread. Everyone first stops writing, or it would return."""
        theirs = consultations.c.thread_id.in_(thread_ids)
        for consultation in await self._desk.ledger.still_open(theirs):
            await self._desk.cancel(consultation.id)
        await self._forget(letter := {"ids": thread_ids})
        await self._mail.deliver("threads.forget", letter, FORGETTING_SECONDS)
        await self._desk.delete(theirs)
        await self._log.delete(calls.c.thread_id.in_(thread_ids))
        return await self._store.delete(*thread_ids)

    async def erase_older_than(self, days: float) -> None:
        """A thread's age counts from its last change. One that is in use stays."""
        cutoff = time.time() - days * DAY_SECONDS
        await self._log.delete(~IS_LIVE & (calls.c.created_at < cutoff))
        await self._desk.delete(~IS_OPEN & (consultations.c.created_at < cutoff))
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

    async def _forget(self, letter: Json) -> None:
        for thread_id in letter["ids"]:
            await self._open.forget(thread_id)
