"""One thread's changes on their way to its store."""

import asyncio
import logging
import time

from ..errors import StorageError
from ..messages import new_id
from .base import Change, Store, StoredThread
from .spool import Backlog, Spool

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
PATIENCE_SECONDS = 1.0
"""Changes that the store has not taken by then go to the spool as well."""
HURRIED_SECONDS = 0.02


class WriteQueue:
    """Writes in the background, in order, and retries for as long as the store is away."""

    def __init__(self, thread_id: str, store: Store | None, spool: Spool | None) -> None:
        self.revision: str | None = None
        self.writing: asyncio.Task[None] | None = None
        self._thread_id, self._store, self._spool = thread_id, store, spool
        self._opened_at = time.time()
        self._unsaved: list[Change] = []
        self._storing, self._has_progressed = asyncio.Lock(), asyncio.Event()
        self._put_count = self._durable_count = 0
        self._spooling: asyncio.Task[None] | None = None
        self._patience: asyncio.TimerHandle | None = None
        self._is_overdue = self._is_spool_stale = False

    @property
    def is_durable(self) -> bool:
        """Whether every change so far is in the store or the spool."""
        return self._durable_count == self._put_count

    def put(self, change: Change) -> None:
        if self._store:
            if not self._unsaved:
                self._patience = asyncio.get_running_loop().call_later(
                    PATIENCE_SECONDS, self.spool_now
                )
            self._unsaved.append(change)
            self._put_count += 1
            if not self.writing or self.writing.done():
                self.writing = asyncio.create_task(self._keep_writing())
            if self._is_overdue:
                self._update_spool()

    async def until_durable(self) -> None:
        """It ends soon even if both the store and the spool fail, so that a call can go on."""
        wanted = self._put_count
        while self._durable_count < wanted:
            self._has_progressed.clear()
            await self._has_progressed.wait()

    async def make_durable(self) -> None:
        """Like `until_durable`, for a reply that is waiting: a slow store is not waited for."""
        try:
            async with asyncio.timeout(HURRIED_SECONDS if self._spool else None):
                await self.until_durable()
        except TimeoutError:
            self.spool_now()
            await self.until_durable()

    def spool_now(self) -> None:
        if self._unsaved and not self._is_overdue:
            self._is_overdue = True
            self._update_spool()

    async def write(self) -> None:
        async with self._storing:
            while self._store and (changes := list(self._unsaved)):
                revision, count = new_id("rev"), self._put_count
                last = await self._store.apply(self._thread_id, changes, revision)
                self.revision = revision if last == self.revision else "overtaken"
                self._settle(len(changes), count)

    async def read(self) -> StoredThread | None:
        """None if nobody else has written. Unsaved changes outrank the store."""
        async with self._storing:
            stored = await self._store.load(self._thread_id, self.revision) if self._store else None
            if stored:
                self.revision = stored.revision
            return stored and stored.after(self._unsaved)

    async def discard(self) -> None:
        """Drop what is unsaved, and write no more."""
        async with self._storing:
            self._store = None
            self._settle(len(self._unsaved), self._put_count)
        await self.until_spooled()

    async def until_spooled(self) -> None:
        if self._spooling:
            await asyncio.wait([self._spooling])

    async def _keep_writing(self) -> None:
        while self._unsaved:
            try:
                await self.write()
            except StorageError as error:
                logger.warning("Thread %s is not saved yet. %s", self._thread_id, error)
                self.spool_now()
                await asyncio.sleep(RETRY_SECONDS)

    def _settle(self, changes: int, count: int) -> None:
        del self._unsaved[:changes]
        self._note_durable(count)
        if self._patience and not self._unsaved:
            self._patience.cancel()
        if self._is_overdue:
            self._is_overdue = bool(self._unsaved)
            self._update_spool()

    def _update_spool(self) -> None:
        self._is_spool_stale = True
        if not self._spooling or self._spooling.done():
            self._spooling = asyncio.create_task(self._keep_spooling())

    async def _keep_spooling(self) -> None:
        while self._is_spool_stale:
            self._is_spool_stale, count = False, self._put_count
            if self._spool:
                backlog = Backlog.model_construct(
                    thread_id=self._thread_id,
                    changes=list(self._unsaved),
                    opened_at=self._opened_at,
                )
                await self._spool.write(backlog)
            self._note_durable(count)

    def _note_durable(self, count: int) -> None:
        self._durable_count = max(self._durable_count, count)
        self._has_progressed.set()
