"""The calls in progress, and the operator's second connections to them."""

from collections.abc import Awaitable, Coroutine
from typing import Any

from ..errors import ApiError
from .call import Call, until_one_ends
from .link import Link

MOST_SIDEBANDS = 8


class Switchboard:
    def __init__(self) -> None:
        self._calls: dict[str, Call] = {}

    async def hold(self, call: Call, serving: Awaitable[None]) -> None:
        self._calls[call.id] = self._calls[call.session_id] = call
        try:
            await serving
        finally:
            call.hang_up()
            del self._calls[call.id], self._calls[call.session_id]

    def find(self, call_id: str) -> Call:
        if not (call := self._calls.get(call_id)) or call.has_ended.is_set():
            message = f"No call {call_id[:80]!r} is in progress."
            raise ApiError("call_id_not_found", message, "call_id", 404)
        return call


class Sideband:
    """It gets a call's events but not its audio, and can send whatever the caller can."""

    def __init__(self, call: Call, link: Link) -> None:
        if len(call.audience.watchers) >= MOST_SIDEBANDS:
            message = f"A call takes at most {MOST_SIDEBANDS} sidebands."
            raise ApiError("rate_limit_exceeded", message, "call_id", 429)
        self._call, self._link = call, link

    async def run(self, *pumps: Coroutine[Any, Any, None]) -> None:
        if self._call.has_begun.is_set():
            self._link.send(self._call.session_event("session.created"))
        self._call.audience.watchers.append(self._link)
        try:
            await until_one_ends(*pumps, self._call.has_ended.wait())
        finally:
            self._call.audience.watchers.remove(self._link)

    async def receive(self, text: str | bytes) -> None:
        await self._call.receive(text, self._link)
