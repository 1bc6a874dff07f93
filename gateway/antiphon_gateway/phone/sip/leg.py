"""One SIP call, from its answer to its end."""

import asyncio
import logging
import re
from collections.abc import Callable
from contextlib import suppress

from aiosipua import DialogState, SipRequest
from aiosipua.dialog import remote_cseq_valid

from ...realtime.call import until_one_ends
from .party import ALLOW, SDP, Party, bare_uri
from .rtp import RtpLine
from .sdp import Negotiation
from .transactions import Incoming

logger = logging.getLogger(__name__)

TRANSFER_SECONDS, PROBE_SECONDS = 60, 30
GONE = (408, 481, 503)
OUTCOMES = dict.fromkeys((486, 600, 603), "busy") | dict.fromkeys((408, 480, 487), "no-answer")
INFO_KEY = re.compile(r"(?i)^(?:signal\s*=\s*)?(1[01]|[0-9*#A-D])\s*$", re.MULTILINE)


class Leg(RtpLine):
    def __init__(
        self, party: Party, negotiation: Negotiation, as_uri: Callable[[str], str]
    ) -> None:
        super().__init__(party.peer.host)
        self.party, self._negotiation, self._as_uri = party, negotiation, as_uri
        self._transferred: asyncio.Future[int] | None = None

    def describe(self, request: SipRequest) -> str:
        """Our answer to its offer, or our offer if it has none. Raises ValueError."""
        if not request.body:
            return self._negotiation.offer()
        terms, answer = self._negotiation.answer(_sdp_in(request))
        self.follow(terms)
        return answer

    def accept(self, invite: Incoming, description: str) -> None:
        invite.respond(200, self.party.introduction | SDP, description)
        self.party.dialog.confirm()
        invite.ack.add_done_callback(lambda ack: self._take_ack(invite.request, ack.result()))

    async def run(self) -> None:
        await until_one_ends(super().run(), self._watch_hold())

    async def _watch_hold(self) -> None:
        """On hold no audio need come, so we ask whether the peer is still there."""
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            if self.is_held and (await self.party.request("OPTIONS")).status_code in GONE:
                return

    async def call(self) -> int:
        """The status of the answer."""
        response = await self.party.request("INVITE", SDP, self._negotiation.offer())
        if response.status_code < 300:
            self._take_answer(response.text)
        return response.status_code

    async def hang_up(self) -> None:
        if self.party.dialog.state is DialogState.CONFIRMED:
            self.party.dialog.terminate()
            if (status := (await self.party.request("BYE")).status_code) >= 300:
                logger.warning("The BYE of a SIP call got %d.", status)

    async def transfer(self, target: str) -> str | None:
        self._transferred = asyncio.Future()
        refer = {"Refer-To": f"<{self._as_uri(target)}>"}
        refer["Referred-By"] = f"<{self.party.dialog.local_uri}>"
        if (await self.party.request("REFER", refer)).status_code >= 300:
            return "failed"
        status = 408
        with suppress(TimeoutError):
            async with asyncio.timeout(TRANSFER_SECONDS):
                status = await self._transferred
        return None if status < 300 else outcome_of(status)

    def take(self, incoming: Incoming) -> None:
        """A request within the call."""
        request, dialog = incoming.request, self.party.dialog
        if not remote_cseq_valid(dialog, request):
            return incoming.respond(500)
        if incoming.peer.transport == "TCP":
            self.party.peer = incoming.peer
        match request.method:
            case "BYE":
                dialog.terminate()
                self._end()
            case "INVITE" | "UPDATE":
                return self._renegotiate(incoming)
            case "NOTIFY":
                self._take_progress(request.text)
            case "INFO" if "dtmf" in (request.content_type or "").lower():
                if key := INFO_KEY.search(request.text):
                    self.on_key({"10": "*", "11": "#"}.get(key[1], key[1].upper()))
            case "REFER":
                return incoming.respond(603)  # a caller cannot make us dial
            case method if method not in ("OPTIONS", "INFO"):
                return incoming.respond(405, ALLOW)
        return incoming.respond(200, ALLOW)

    def _renegotiate(self, incoming: Incoming) -> None:
        request, dialog = incoming.request, self.party.dialog
        try:
            is_refresh = request.method == "UPDATE" and not request.body
            description = "" if is_refresh else self.describe(request)
        except ValueError:
            return incoming.respond(488)
        dialog.remote_target = bare_uri(request.get_header("Contact")) or dialog.remote_target
        if request.method == "INVITE":
            return self.accept(incoming, description)
        return incoming.respond(
            200, self.party.introduction | ({} if is_refresh else SDP), description
        )

    def _take_ack(self, invite: SipRequest, ack: SipRequest | None) -> None:
        if not ack:
            logger.warning("Ending a SIP call: our answer was never acknowledged.")
            self._end()
        elif not invite.body:
            self._take_answer(ack.text)
        self.is_connected.set()

    def _take_answer(self, description: str) -> None:
        try:
            self.follow(self._negotiation.read_answer(description))
        except ValueError as error:
            logger.warning("Ending a SIP call, whose answer is unusable: %.80s.", error)
            self._end()

    def _take_progress(self, fragment: str) -> None:
        found = re.match(r"\s*SIP/2\.0 ([2-6]\d\d)", fragment)
        if found and self._transferred and not self._transferred.done():
            self._transferred.set_result(int(found[1]))

    def _end(self) -> None:
        self.has_ended.set()
        self.is_connected.set()  # nothing is left to wait for
        self._take_progress("SIP/2.0 200")


def _sdp_in(request: SipRequest) -> str:
    """Some trunks wrap it in a multipart body."""
    found = re.search(r"(?ms)^v=0.*?(?=^--|\Z)", request.text)
    return found[0] if found else ""


def outcome_of(status: int) -> str:
    return "answered" if status < 300 else OUTCOMES.get(status, "failed")
