"""A call that a carrier or a dialplan holds. It asks us what to do at each step.

When a stream closes it asks again, so a transfer needs no account with the carrier's API.
"""

import logging
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from antiphon_agents import StorageError

from .call import transfer_failure
from .line import Line, LineFault
from .router import Busy, PendingCall, PhoneRouter
from .socket_line import SocketLine
from .tickets import Tickets

logger = logging.getLogger(__name__)

STREAM_SECONDS = 60
"""From our answer until its stream connects. If the answer is lost, Plivo asks again for 55 s."""
RESERVED_SECONDS = 30
TRANSFER_SECONDS = 300


@dataclass(frozen=True)
class Talk:
    token: str


@dataclass(frozen=True)
class Dial:
    target: str


@dataclass(frozen=True)
class HangUp:
    is_busy: bool = False


Step = Talk | Dial | HangUp


@dataclass(frozen=True)
class Stream:
    visit: PendingCall
    call_key: str | None = None
    """Under which its holder will ask for the next step, if it does."""


class Steps:
    def __init__(self, phone_router: PhoneRouter, tickets: Tickets) -> None:
        self.phone_router, self.tickets = phone_router, tickets

    async def answer(self, visit: PendingCall, call_key: str) -> Step:
        token, content = str(uuid.uuid4()), {"visit": asdict(visit), "call_key": call_key}
        try:
            await self.phone_router.reserve(visit, RESERVED_SECONDS)
            await self.tickets.leave(f"stream:{token}", content, STREAM_SECONDS)
        except Busy:
            return self.turn_away(is_ringing=not visit.note)
        except StorageError:
            self.phone_router.release(visit)
            raise
        return Talk(token)

    def turn_away(self, *, is_ringing: bool) -> Step:
        fallback = self.phone_router.settings.fallback_number
        return Dial(fallback) if fallback else HangUp(is_busy=is_ringing)

    async def redeem(self, token: str) -> Stream | None:
        try:
            content = await self.tickets.take(f"stream:{token}")
        except StorageError as error:
            logger.error("A phone call cannot be taken. %s", error)
            return None
        return Stream(PendingCall(**content["visit"]), content["call_key"]) if content else None

    async def is_waiting(self, token: str) -> bool:
        return bool(await self.tickets.read(f"stream:{token}"))

    async def withdraw(self, token: str) -> None:
        if stream := await self.redeem(token):
            self.phone_router.release(stream.visit)

    async def hold(self, stream: Stream, line: Line) -> None:
        """Raises Busy. Close the line only afterwards, since that brings the next question."""
        async with self.phone_router.admit(stream.visit, line) as hold:
            await hold()
        if stream.call_key:
            content = {"visit": asdict(stream.visit), "target": line.transfer_target}
            await self.tickets.leave(f"next:{stream.call_key}", content, STREAM_SECONDS)

    async def hold_socket(self, stream: Stream, line: SocketLine) -> None:
        try:
            await line.start()
            with suppress(Busy):
                await self.hold(stream, line)
        except (LineFault, StorageError) as error:
            logger.warning("Ending a phone call: %s", error)
        finally:
            self.phone_router.release(stream.visit)
            await line.close()

    async def after_stream(self, call_key: str) -> Step:
        """A call that left nothing has failed, perhaps with its whole process."""
        if not (content := await self.tickets.take(f"next:{call_key}")):
            return self.turn_away(is_ringing=False)
        if not content["target"]:
            return HangUp()
        await self.tickets.leave(f"dial:{call_key}", content, TRANSFER_SECONDS)
        return Dial(content["target"])

    async def after_dial(self, call_key: str, status: str) -> Step:
        content, status = await self.tickets.take(f"dial:{call_key}"), status.lower()
        if not content or status in ("completed", "answered", "answer"):
            return HangUp()
        note = transfer_failure("no-answer" if status in ("noanswer", "timeout") else status)
        return await self.answer(
            replace(PendingCall(**content["visit"]), state={}, greeting="", note=note), call_key
        )
