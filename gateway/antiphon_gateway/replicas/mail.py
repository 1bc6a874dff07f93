"""Letters between replicas. They go through the database, so replicas need not reach each other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic_core import from_json, to_json
from sqlalchemy.ext.asyncio import AsyncConnection

from antiphon_agents import StorageError
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.write_queue import RETRY_SECONDS

from ..errors import Json
from ..tables import letters, replicas
from .heartbeat import Replicas

logger = logging.getLogger(__name__)

POLL_SECONDS, HURRIED_POLL_SECONDS = 0.25, 0.03
MOST_WAITING, MOST_AT_ONCE = 10_000, 200

Reader = Callable[[Json], Awaitable[None]]


@dataclass(frozen=True)
class _Letter:
    kind: str
    body: str
    to: str | None
    ids: asyncio.Future[list[int]]


class Mail:
    """One sender's letters arrive in order. Each is deleted once its reader is done with it."""

    def __init__(self, database: Database, replicas: Replicas) -> None:
        self.replicas = replicas
        self.readers: dict[str, Reader] = {}
        """By the kind of letter. One that raises StorageError gets the letter again."""
        self._database = database
        self._outbox: list[_Letter] = []
        self._read: set[int] = set()
        self._has_work = asyncio.Event()
        self._in_a_hurry = 0

    def post(self, kind: str, body: object, to: str | None = None) -> Awaitable[list[int]]:
        """To one replica or to all others. The result comes when it is stored, if it is awaited."""
        letter = _Letter(kind, to_json(body).decode(), to, asyncio.Future())
        if len(self._outbox) < MOST_WAITING:
            self._outbox.append(letter)
            self._has_work.set()
        else:
            letter.ids.set_result([])
        return letter.ids

    async def deliver(self, kind: str, body: object, seconds: float, to: str | None = None) -> None:
        """Wait until it has been read, or for `seconds`, since a replica may have died."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                ids = await self.post(kind, body, to)
                while ids:
                    await asyncio.sleep(HURRIED_POLL_SECONDS)
                    async with self._database.transaction() as connection:
                        unread = sa.select(letters.c.id).where(letters.c.id.in_(ids))
                        ids = list(await connection.scalars(unread))

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        self._in_a_hurry += 1
        try:
            yield
        finally:
            self._in_a_hurry -= 1

    async def carry(self) -> None:
        """One round, and the pause after it."""
        self._has_work.clear()
        try:
            for row in await self._exchange():
                await self._hand_over(row.kind, row.body)
                self._read.add(row.id)
                self._has_work.set()
        except StorageError:  # which the heartbeat logs
            await asyncio.sleep(RETRY_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(HURRIED_POLL_SECONDS if self._in_a_hurry else POLL_SECONDS):
                await self._has_work.wait()

    async def discard_undeliverable(self) -> None:
        is_gone = letters.c.replica.not_in(sa.select(replicas.c.id))
        async with self._database.transaction() as connection:
            await connection.execute(letters.delete().where(is_gone))

    async def _exchange(self) -> list[sa.Row[int, str, str]]:
        outgoing = list(self._outbox)
        ours = sa.select(letters.c.id, letters.c.kind, letters.c.body)
        ours = ours.filter_by(replica=self.replicas.id).order_by(letters.c.id).limit(MOST_AT_ONCE)
        async with self._database.transaction() as connection:
            if self._read:
                await connection.execute(letters.delete().where(letters.c.id.in_(self._read)))
            stored = [await self._store(connection, letter) for letter in outgoing]
            incoming = list(await connection.execute(ours))
        self._read.clear()
        del self._outbox[: len(outgoing)]
        for letter, ids in zip(outgoing, stored, strict=True):
            if not letter.ids.cancelled():
                letter.ids.set_result(ids)
        return incoming

    async def _store(self, connection: AsyncConnection, letter: _Letter) -> list[int]:
        copies = sa.select(replicas.c.id, sa.literal(letter.kind), sa.literal(letter.body))
        copies = copies.where(replicas.c.id != self.replicas.id)
        copies = copies.where(replicas.c.id == letter.to) if letter.to else copies
        insert = letters.insert().from_select(["replica", "kind", "body"], copies)
        return list(await connection.scalars(insert.returning(letters.c.id)))

    async def _hand_over(self, kind: str, body: str) -> None:
        try:
            if read := self.readers.get(kind):  # a later release may send other kinds
                await read(from_json(body))
        except StorageError:
            raise
        except Exception:
            logger.exception("A letter of the kind %s could not be read", kind)
