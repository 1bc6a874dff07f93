"""Messages between replicas, through the database, so that they need not reach each other."""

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
from ..tables import bus_messages, replicas
from .heartbeat import Replicas

logger = logging.getLogger(__name__)

POLL_SECONDS, HURRIED_POLL_SECONDS = 0.25, 0.03
MOST_WAITING, MOST_AT_ONCE = 10_000, 200

Reader = Callable[[Json], Awaitable[None]]


@dataclass(frozen=True)
class _BusMessage:
    kind: str
    body: str
    to: str | None
    ids: asyncio.Future[list[int]]


class MessageBus:
    """One sender's messages arrive in order. Each is deleted once its reader is done with it."""

    def __init__(self, database: Database, replicas: Replicas) -> None:
        self.replicas = replicas
        self.readers: dict[str, Reader] = {}
        """By the kind of message. One that raises StorageError gets the message again."""
        self._database = database
        self._outbox: list[_BusMessage] = []
        self._read: set[int] = set()
        self._has_work = asyncio.Event()
        self._in_a_hurry = 0

    def post(self, kind: str, body: object, to: str | None = None) -> Awaitable[list[int]]:
        """To one replica or to all others. The result comes when it is stored, if it is awaited."""
        bus_message = _BusMessage(kind, to_json(body).decode(), to, asyncio.Future())
        if len(self._outbox) < MOST_WAITING:
            self._outbox.append(bus_message)
            self._has_work.set()
        else:
            bus_message.ids.set_result([])
        return bus_message.ids

    async def deliver(self, kind: str, body: object, seconds: float, to: str | None = None) -> None:
        """Wait until it has been read, or for `seconds`, since a replica may have died."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                ids = await self.post(kind, body, to)
                while ids:
                    await asyncio.sleep(HURRIED_POLL_SECONDS)
                    async with self._database.transaction() as connection:
                        unread = sa.select(bus_messages.c.id).where(bus_messages.c.id.in_(ids))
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
        is_gone = bus_messages.c.replica.not_in(sa.select(replicas.c.id))
        async with self._database.transaction() as connection:
            await connection.execute(bus_messages.delete().where(is_gone))

    async def _exchange(self) -> list[sa.Row[int, str, str]]:
        outgoing = list(self._outbox)
        ours = sa.select(bus_messages.c.id, bus_messages.c.kind, bus_messages.c.body)
        ours = (
            ours.filter_by(replica=self.replicas.id).order_by(bus_messages.c.id).limit(MOST_AT_ONCE)
        )
        async with self._database.transaction() as connection:
            if self._read:
                await connection.execute(
                    bus_messages.delete().where(bus_messages.c.id.in_(self._read))
                )
            stored = [await self._store(connection, bus_message) for bus_message in outgoing]
            incoming = list(await connection.execute(ours))
        self._read.clear()
        del self._outbox[: len(outgoing)]
        for bus_message, ids in zip(outgoing, stored, strict=True):
            if not bus_message.ids.cancelled():
                bus_message.ids.set_result(ids)
        return incoming

    async def _store(self, connection: AsyncConnection, bus_message: _BusMessage) -> list[int]:
        copies = sa.select(
            replicas.c.id, sa.literal(bus_message.kind), sa.literal(bus_message.body)
        )
        copies = copies.where(replicas.c.id != self.replicas.id)
        copies = copies.where(replicas.c.id == bus_message.to) if bus_message.to else copies
        insert = bus_messages.insert().from_select(["replica", "kind", "body"], copies)
        return list(await connection.scalars(insert.returning(bus_messages.c.id)))

    async def _hand_over(self, kind: str, body: str) -> None:
        try:
            if read := self.readers.get(kind):  # a later release may send other kinds
                await read(from_json(body))
        except StorageError:
            raise
        except Exception:
            logger.exception("A message of the kind %s could not be read", kind)
