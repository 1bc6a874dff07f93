"""Our SIP user agent: it answers calls, and makes them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import quote

from aiosipua import Dialog, SipRequest, parse_uri
from aiosipua.dialog import dialog_matches
from aiosipua.utils import format_addr

from ...background import Background
from ...network import as_address, our_address_towards
from ..router import Busy, PendingCall, PhoneRouter, busy
from .access import Access
from .leg import Leg, outcome_of
from .party import ALLOW, Party, bare_uri
from .ports import Ports
from .sdp import Negotiation
from .transactions import LIFE_SECONDS, Incoming, Transactions
from .trunk import Trunk
from .wire import Message, Peer, Wire

logger = logging.getLogger(__name__)

RING_SECONDS = 0.2
"""So that a call which is given up at once never reaches the agent."""


class UserAgent:
    def __init__(self, phone_router: PhoneRouter, host: str, port: int) -> None:
        self._phone_router, self._settings, self._listen = (
            phone_router,
            phone_router.settings,
            (host, port),
        )
        self._calls, self._farewells, self._plumbing = Background(), Background(), Background()
        self._access = Access(self._settings)
        self.wire = Wire(self._take, self._access.is_listed, self._plumbing.start)
        self._transactions = Transactions(self.wire, self._plumbing.start)
        self.trunk = Trunk(self._settings, host, self._meet) if self._settings.sip_trunk else None
        self._ports = Ports(host, *self._settings.rtp_ports)
        self._legs: dict[tuple[str, str], Leg] = {}
        """By their Call-ID and our tag."""

    async def open(self) -> None:
        await self.wire.open(*self._listen)
        if self.trunk and self._settings.sip_register:
            self._calls.start(self.trunk.stay_registered())

    async def close(self) -> None:
        await self._calls.stop()
        await self._farewells.stop(grace_seconds=1)
        await self._plumbing.stop()
        self.wire.close()

    async def dial(self, visit: PendingCall) -> None:
        await self._phone_router.reserve(visit, LIFE_SECONDS)
        self._calls.start(self._call_out(visit))

    def _take(self, message: Message, peer: Peer) -> None:
        if self._transactions.absorb(message, peer):
            return
        assert isinstance(message, SipRequest)
        incoming = Incoming(message, peer, self.wire)
        leg = self._legs.get((incoming.dialog.call_id, incoming.dialog.local_tag))
        if leg and dialog_matches(leg.party.dialog, message):
            self._transactions.remember(incoming)
            self.wire.trust(peer)
            leg.take(incoming)
        elif not self._access.may_ask(peer.host):
            if message.method == "INVITE":
                logger.warning("Refusing a SIP call: %s is not in ANTIPHON_SIP_ALLOW.", peer.host)
            incoming.respond(403)
        else:
            self._take_first(incoming)

    def _take_first(self, incoming: Incoming) -> None:
        """A request outside any call."""
        request = incoming.request
        if (request.to_addr and request.to_addr.tag) or request.method == "BYE":
            incoming.respond(481)
        elif request.method != "INVITE":
            incoming.respond(200 if request.method == "OPTIONS" else 405, ALLOW)
        elif required := ", ".join(request.get_header_values("Require")):
            incoming.respond(420, {"Unsupported": required})
        elif self._access.admits(incoming):
            self._transactions.remember(incoming)
            self.wire.trust(incoming.peer)
            incoming.respond(100)
            incoming.on_cancel = self._calls.start(self._answer(incoming)).cancel

    async def _answer(self, invite: Incoming) -> None:
        request, dialog = invite.request, invite.dialog
        dialog.remote_uri = bare_uri(request.get_header("From"))
        dialog.local_uri = bare_uri(request.get_header("To"))
        dialog.route_set = request.get_header_values("Record-Route")
        visit = self._phone_router.visit(dialog.remote_uri, request.uri, dialog.local_uri)
        party = self._meet(dialog, invite.peer)
        if len(request.via) > 1:
            party.pass_by_proxy()
        try:
            await self._phone_router.reserve(visit, LIFE_SECONDS)
            async with self._leg(party) as leg:
                await self._talk(invite, leg, visit)
        except Busy:
            if fallback := self._settings.fallback_number:
                invite.respond(302, {"Contact": f"<{self._as_uri(party, fallback)}>"})
            invite.respond(486)
        finally:
            self._phone_router.release(visit)
            invite.respond(503)

    async def _talk(self, invite: Incoming, leg: Leg, visit: PendingCall) -> None:
        try:
            description = leg.describe(invite.request)
        except ValueError as error:
            logger.warning("Refusing a SIP call, whose offer is unusable: %.80s.", error)
            return invite.respond(488)
        invite.respond(180, leg.party.introduction)
        await asyncio.sleep(RING_SECONDS)
        try:
            async with self._phone_router.admit(visit, leg) as hold:
                leg.accept(invite, description)
                await leg.is_connected.wait()
                if not leg.has_ended.is_set():
                    await hold()
        except Busy:
            if invite.answered.done() and self._settings.fallback_number:
                await leg.transfer(self._settings.fallback_number)
            raise
        return None

    async def _call_out(self, visit: PendingCall) -> None:
        assert self.trunk
        note_status, status = partial(self._phone_router.note_status, visit), None
        target = _uri(visit.state["caller_number"], self.trunk.domain)
        try:
            ours = quote(visit.state["agent_number"], "+*") or self.trunk.user
            party = await self.trunk.party(ours, target, target)
            async with self._leg(party) as leg, self._phone_router.admit(visit, leg) as hold:
                status = await leg.call()
                await note_status(outcome_of(status))
                if status < 300:
                    await hold()
                else:
                    logger.info("The trunk answered a call of ours with %d.", status)
        except (Busy, OSError) as error:
            logger.warning("A call through the trunk failed: %s", error)
        finally:
            self._phone_router.release(visit)
            if status is None:
                await note_status("failed")

    @asynccontextmanager
    async def _leg(self, party: Party) -> AsyncIterator[Leg]:
        if not (sockets := self._ports.bind_pair()):
            raise busy("Every port in ANTIPHON_RTP_PORTS is in use.")
        negotiation = Negotiation(party.our_host, sockets[0].getsockname()[1])
        leg = Leg(party, negotiation, partial(self._as_uri, party))
        self._legs[key := (party.dialog.call_id, party.dialog.local_tag)] = leg
        try:
            async with leg.listening(*sockets):
                yield leg
        finally:
            self._farewells.start(leg.hang_up()).add_done_callback(lambda _: self._legs.pop(key))

    def _meet(self, dialog: Dialog, peer: Peer) -> Party:
        credentials = self.trunk.credentials_for(peer) if self.trunk else None
        return Party(self._transactions, dialog, peer, self._our_host(peer), credentials)

    def _our_host(self, peer: Peer) -> str:
        ours = as_address(self.wire.host)
        if self._settings.public_address:
            return str(self._settings.public_address)
        return our_address_towards(peer.host) if ours and ours.is_unspecified else self.wire.host

    def _as_uri(self, party: Party, target: str) -> str:
        """A number is for the other side's own server to route."""
        if target.startswith("sip:"):
            return target
        theirs = parse_uri(party.dialog.remote_uri)
        has_domain = theirs.user and not theirs.host.endswith(".invalid")
        domain = format_addr(theirs.host, theirs.port) if theirs.port else theirs.host
        return _uri(target, domain if has_domain else format_addr(party.peer.host, party.peer.port))


def _uri(number: str, domain: str) -> str:
    return f"sip:{quote(number, '+*')}@{domain}"
