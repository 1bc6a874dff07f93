"""The calls in progress, and the operator's reach into them, whichever replica holds them."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress

from antiphon_agents import StorageError, Thread
from antiphon_agents.storage.write_queue import RETRY_SECONDS

from ..background import Background
from ..calls.log import CallLog
from ..calls.record import CallRecord, Outcome
from ..calls.recorder import CallRecorder
from ..errors import ApiError, Json
from ..replicas.message_bus import MessageBus
from ..replicas.tunnels import Tunnel, Tunnels
from .call import Call
from .link import Link, error_event
from .sideband import EventHandler, FarSideband, Sideband

logger = logging.getLogger(__name__)

ENDING_SECONDS = 3
FAR_ENDING_SECONDS = 1.5
"""A caller whose replica has died waits this long to resume."""
MOST_RELEASED = 100


class CallRegistry:
    def __init__(self, log: CallLog, bus: MessageBus) -> None:
        self.calls: dict[str, Call] = {}
        self.released: deque[CallRecord] = deque(maxlen=MOST_RELEASED)
        """The latest calls to have ended."""
        self._log, self._bus, self._recorders = log, bus, Background()
        self._keeping: dict[str, asyncio.Task[None]] = {}
        self._tunnels = Tunnels(bus, self._serve_far_sideband)
        bus.readers["call.end"] = self._end_as_asked

    def log(self, record: CallRecord, thread: Thread) -> asyncio.Task[None]:
        """It ends once the call is in the log, however long the database is away."""

        async def add() -> None:
            while not thread.is_deleted:
                try:
                    async with self._log.database.transaction() as connection:
                        await self._log.add(record, connection)
                    return
                except StorageError as error:
                    logger.warning("The call %s is not logged yet. %s", record.id, error)
                    await asyncio.sleep(RETRY_SECONDS)

        return self._recorders.start(add())

    def add(self, call: Call, logged: asyncio.Task[None]) -> None:
        self.calls[call.id] = call
        keeping = self._recorders.start(CallRecorder(call, self._log, logged).keep())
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
        if self.calls.pop(call.id, None):
            self.released.append(call.record)

    def note_failure(self, record: CallRecord, logged: asyncio.Task[None]) -> None:
        """Of a call that did not open after all."""

        async def note() -> None:
            await logged
            with suppress(StorageError):
                await self._log.update(record, {})

        record.outcome, record.seen_at = "failed", time.time()
        self._recorders.start(note())

    async def find(self, call_id: str) -> CallRecord:
        """Of a call in progress."""
        call = self._held(call_id)
        record = call.record if call else await self._log.find(call_id)
        if not record or record.outcome or not (call or record.replica != self._bus.replicas.id):
            raise _not_found(call_id)
        return record

    async def sideband(self, call_id: str, link: Link) -> EventHandler:
        record = await self.find(call_id)
        if call := self.calls.get(record.id):
            return Sideband(call, link)
        return FarSideband(self._tunnels, record.replica, record.id, link)

    def latest(self, record: CallRecord) -> CallRecord:
        """The log is a few seconds behind the calls that we hold."""
        return call.record if (call := self.calls.get(record.id)) else record

    async def end(self, record: CallRecord, outcome: Outcome) -> None:
        """Returns once the log shows it."""
        if record.replica == self._bus.replicas.id:
            await self._end_here(record.id, outcome)
        elif record.outcome in (None, "lost"):
            await self._log.note_end(record.id, outcome)
            order = {"id": record.id, "outcome": outcome}
            await self._bus.deliver("call.end", order, FAR_ENDING_SECONDS, record.replica)

    async def until_logged(self) -> None:
        if self._keeping:
            await asyncio.wait(self._keeping.values())

    async def close(self) -> None:
        await self._tunnels.close()
        await self._recorders.stop(ENDING_SECONDS)

    def _held(self, call_id: str) -> Call | None:
        return next((c for c in self.calls.values() if call_id in (c.id, c.session_id)), None)

    async def _end_here(self, call_id: str, outcome: Outcome) -> None:
        if call := self.calls.get(call_id):
            call.hang_up(outcome)
        if keeping := self._keeping.get(call_id):
            await asyncio.wait([keeping], timeout=ENDING_SECONDS)

    async def _end_as_asked(self, order: Json) -> None:
        """The replica that asks may be about to go on with the thread."""
        if call := self.calls.get(order["id"]):
            await self._end_here(call.id, order["outcome"])
            with suppress(StorageError):
                await call.thread.save()

    async def _serve_far_sideband(self, tunnel: Tunnel, call_id: str) -> None:
        try:
            if not (call := self._held(call_id)):
                raise _not_found(call_id)
            await Sideband(call, tunnel).serve(tunnel)
        except ApiError as error:
            tunnel.send(error_event(error))


def _not_found(call_id: str) -> ApiError:
    message = f"No call {call_id[:80]!r} is in progress."
    return ApiError("call_id_not_found", message, "call_id", 404)
