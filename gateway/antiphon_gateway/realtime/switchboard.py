"""The calls in progress, and the operator's second connections to them."""

import asyncio
import time
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any

from antiphon_agents import StorageError

from ..background import Background
from ..calls.clerk import Clerk
from ..calls.log import CallLog
from ..calls.record import CallRecord, Outcome
from ..errors import ApiError
from .call import Call, until_one_ends
from .link import Link

MOST_SIDEBANDS = 8
ENDING_SECONDS = 3


class Switchboard:
    def __init__(self, log: CallLog) -> None:
        self.calls: dict[str, Call] = {}
        self._log, self._clerks = log, Background()
        self._keeping: dict[str, asyncio.Task[None]] = {}

    def add(self, call: Call, *, is_logged: bool) -> None:
        self.calls[call.id] = call
        keeping = self._clerks.start(Clerk(call, self._log, is_logged=is_logged).keep())
        keeping.add_done_callback(lambda _: self._keeping.pop(call.id))
        self._keeping[call.id] = keeping

    async def hold(self, call: Call, serving: Awaitable[None]) -> None:
        try:
            await serving
        except asyncio.CancelledError:
            call.hang_up("lost")
            raise
        finally:
            self.release(call)

    def release(self, call: Call) -> None:
        call.hang_up()
        self.calls.pop(call.id, None)

    def note_failure(self, record: CallRecord) -> None:
        """Of a call that was logged, and then did not open."""

        async def note() -> None:
            with suppress(StorageError):
                await self._log.update(record, {})

        record.outcome, record.seen_at = "failed", time.time()
        self._clerks.start(note())

    def find(self, call_id: str) -> Call:
        found = (call for call in self.calls.values() if call_id in (call.id, call.session_id))
        if not (call := next(found, None)) or call.has_ended.is_set():
            message = f"No call {call_id[:80]!r} is in progress."
            raise ApiError("call_id_not_found", message, "call_id", 404)
        return call

    def latest(self, record: CallRecord) -> CallRecord:
        """The log is a few seconds behind the calls that we hold."""
        return call.record if (call := self.calls.get(record.id)) else record

    async def end(self, record: CallRecord, outcome: Outcome) -> None:
        """Returns once the log shows it."""
        if call := self.calls.get(record.id):
            call.hang_up(outcome)
        if keeping := self._keeping.get(record.id):
            await asyncio.wait([keeping], timeout=ENDING_SECONDS)

    async def close(self) -> None:
        await self._clerks.stop(ENDING_SECONDS)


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
