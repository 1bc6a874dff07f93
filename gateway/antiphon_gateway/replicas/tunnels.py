"""A two-way connection to another replica, made of messages."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from antiphon_agents import StorageError
from antiphon_agents.messages import new_id

from ..background import Background
from ..errors import Json
from .message_bus import MessageBus

MOST_WAITING = 2000


class Tunnel:
    def __init__(self, bus: MessageBus, tunnel_id: str, peer: str) -> None:
        self.id, self._bus, self._peer = tunnel_id, bus, peer
        self._inbox: asyncio.Queue[Json | None] = asyncio.Queue()

    def send(self, message: Json | None) -> Awaitable[object]:
        """None closes the other end."""
        return self._bus.post("tunnel.message", {"id": self.id, "message": message}, self._peer)

    def take(self, message: Json | None) -> None:
        if (waiting := self._inbox.qsize()) <= MOST_WAITING:
            self._inbox.put_nowait(message if waiting < MOST_WAITING else None)

    async def messages(self) -> AsyncIterator[Json]:
        """Until the other end closes, or its replica dies."""
        while True:
            try:
                async with asyncio.timeout(self._bus.replicas.beat_seconds):
                    message = await self._inbox.get()
            except TimeoutError:
                with suppress(StorageError):
                    if self._peer not in await self._bus.replicas.alive():
                        return
                continue
            if message is None:
                return
            yield message


class Tunnels:
    def __init__(
        self, bus: MessageBus, serve: Callable[[Tunnel, str], Coroutine[Any, Any, None]]
    ) -> None:
        """`serve` takes the far end of each that another replica opens, and what it asks for."""
        self._bus, self._serve, self._serving = bus, serve, Background()
        self._open: dict[str, Tunnel] = {}
        bus.readers |= {"tunnel.open": self._accept, "tunnel.message": self._pass_on}

    @contextmanager
    def to(self, peer: str, wanted: str) -> Iterator[Tunnel]:
        tunnel = Tunnel(self._bus, new_id("tunnel"), peer)
        opening = {"id": tunnel.id, "from": self._bus.replicas.id, "wanted": wanted}
        self._bus.post("tunnel.open", opening, peer)
        with self._kept_open(tunnel):
            yield tunnel

    async def close(self) -> None:
        await self._serving.stop()

    @contextmanager
    def _kept_open(self, tunnel: Tunnel) -> Iterator[None]:
        self._open[tunnel.id] = tunnel
        try:
            with self._bus.hurrying():
                yield
        finally:
            del self._open[tunnel.id]
            tunnel.send(None)

    async def _accept(self, bus_message: Json) -> None:
        async def serve() -> None:
            with self._kept_open(tunnel):
                await self._serve(tunnel, bus_message["wanted"])

        # At once, since the next message may be for it.
        tunnel = self._open[bus_message["id"]] = Tunnel(
            self._bus, bus_message["id"], bus_message["from"]
        )
        self._serving.start(serve())

    async def _pass_on(self, bus_message: Json) -> None:
        if tunnel := self._open.get(bus_message["id"]):
            tunnel.take(bus_message["message"])
