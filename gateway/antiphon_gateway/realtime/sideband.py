"""The operator's second connection to a call, on this replica or on another."""

from collections.abc import Coroutine
from typing import Any, Protocol

from ..errors import ApiError
from ..monitoring.logs import current_call
from ..replicas.tunnels import Tunnel, Tunnels
from .call import Call, until_one_ends
from .link import Recipient

MOST_SIDEBANDS = 8

Pump = Coroutine[Any, Any, None]


class EventHandler(Protocol):
    """What a WebSocket is connected to: a call, or a sideband."""

    async def run(self, *pumps: Pump) -> None: ...

    async def receive(self, text: str | bytes) -> None: ...


class Sideband:
    """It gets a call's events but not its audio, and can send whatever the caller can."""

    def __init__(self, call: Call, link: Recipient) -> None:
        if len(call.event_sender.watchers) >= MOST_SIDEBANDS:
            message = f"A call takes at most {MOST_SIDEBANDS} sidebands."
            raise ApiError("rate_limit_exceeded", message, "call_id", 429)
        self._call, self._link = call, link

    async def run(self, *pumps: Pump) -> None:
        current_call.set(self._call.id)
        if self._call.has_begun.is_set():
            self._link.send(self._call.created_event)
        self._call.event_sender.watchers.append(self._link)
        try:
            await until_one_ends(*pumps, self._call.has_ended.wait())
        finally:
            self._call.event_sender.watchers.remove(self._link)

    async def receive(self, text: str | bytes) -> None:
        await self._call.receive(text, self._link)

    async def serve(self, tunnel: Tunnel) -> None:
        """For a FarSideband."""

        async def read() -> None:
            async for message in tunnel.messages():
                await self.receive(message.get("text", b""))

        await self.run(read())


class FarSideband:
    def __init__(self, tunnels: Tunnels, replica: str, call_id: str, link: Recipient) -> None:
        self._opening, self._link = tunnels.to(replica, call_id), link

    async def run(self, *pumps: Pump) -> None:
        with self._opening as self._tunnel:
            await until_one_ends(*pumps, self._relay())

    async def receive(self, text: str | bytes) -> None:
        await self._tunnel.send({"text": text} if isinstance(text, str) else {})

    async def _relay(self) -> None:
        async for event in self._tunnel.messages():
            self._link.send(event)
