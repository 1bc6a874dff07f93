"""Requests and their answers, repeated until they get through (RFC 3261, section 17)."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from aiosipua import Dialog, SipRequest, SipResponse, create_dialog_from_request

from .wire import Message, Peer, Spawn, Wire

T1, T2 = 0.5, 4.0
LIFE_SECONDS = 64 * T1
REASONS = {
    302: "Moved Temporarily",
    420: "Bad Extension",
    489: "Bad Event",
}
"""Those that the library lacks."""

Key = tuple[str | None, str | None, int, str]


def key_of(message: Message, method: str | None = None) -> Key:
    """With no branch in it, so that an ACK or a CANCEL finds its INVITE."""
    assert message.cseq and message.from_addr
    return message.call_id, message.from_addr.tag, message.cseq.seq, method or message.cseq.method


def sibling(invite: SipRequest, method: str, to: str | None = None) -> SipRequest:
    """A CANCEL, or the ACK of a refusal. Both go the way that the INVITE went."""
    request = SipRequest(method=method, uri=invite.uri)
    for name in ("Via", "From", "Call-ID", "Route", "Max-Forwards"):
        for value in invite.get_header_values(name):
            request.add_header(name, value)
    request.set_header("To", to or invite.get_header("To") or "")
    request.set_header("CSeq", f"{key_of(invite)[2]} {method}")
    return request


async def _repeat(
    send: Callable[[], None], until: asyncio.Future[Any], longest: float = T2
) -> None:
    waited, interval = 0.0, T1
    while not (await asyncio.wait([until], timeout=min(interval, LIFE_SECONDS - waited)))[0]:
        waited, interval = waited + interval, min(2 * interval, longest)
        if waited >= LIFE_SECONDS:
            return
        send()


class Incoming:
    """A request to us. Unless it is remembered, its answer goes once and leaves no state."""

    def __init__(self, request: SipRequest, peer: Peer, wire: Wire) -> None:
        self.request, self.peer, self._wire = request, peer, wire
        self.dialog = create_dialog_from_request(request)
        self.response: SipResponse | None = None
        self.answered: asyncio.Future[None] = asyncio.Future()
        self.ack: asyncio.Future[SipRequest | None] = asyncio.Future()
        """None if it never came."""
        self.on_cancel: Callable[[], object] = lambda: None

    def respond(
        self, status: int, headers: Mapping[str, str] | None = None, body: str = ""
    ) -> None:
        if self.answered.done():
            return
        response = self.dialog.create_response(self.request, status, REASONS.get(status, ""))
        for route in self.request.get_header_values("Record-Route") if 100 < status < 300 else ():
            response.add_header("Record-Route", route)
        for name, value in (headers or {}).items():
            response.set_header(name, value)
        response.text, self.response = body, response
        self.send()
        if status >= 200:
            self.answered.set_result(None)

    def send(self) -> None:
        if self.response:
            self._wire.send(self.response, self.peer)


class Outgoing:
    """A request of ours."""

    def __init__(self, request: SipRequest, peer: Peer) -> None:
        self.request, self.peer = request, peer
        self.heard: asyncio.Future[None] = asyncio.Future()
        self.final: asyncio.Future[SipResponse] = asyncio.Future()
        self.ack: SipRequest | None = None

    def take(self, response: SipResponse) -> None:
        if not self.heard.done():
            self.heard.set_result(None)
        if response.status_code >= 200 and not self.final.done():
            self.final.set_result(response)

    def give_up(self) -> None:
        self.take(Dialog().create_response(self.request, 408))


class Transactions:
    def __init__(self, wire: Wire, spawn: Spawn) -> None:
        self.wire, self._spawn = wire, spawn
        self._incoming: dict[Key, Incoming] = {}
        self._outgoing: dict[Key, Outgoing] = {}

    def absorb(self, message: Message, peer: Peer) -> bool:
        """False for a request that is new."""
        if isinstance(message, SipResponse):
            self._take_response(message)
        elif message.method == "ACK":
            invite = self._incoming.get(key_of(message, "INVITE"))
            if invite and invite.answered.done() and not invite.ack.done():
                invite.ack.set_result(message)
        elif message.method == "CANCEL":
            self._cancel(Incoming(message, peer, self.wire))
        elif (known := self._incoming.get(key_of(message))) and _same_branch(
            known.request, message
        ):
            known.send()
        else:
            return False
        return True

    def remember(self, incoming: Incoming) -> None:
        self._incoming[key_of(incoming.request)] = incoming
        incoming.answered.add_done_callback(lambda _: self._follow_answer(incoming))

    def send(self, request: SipRequest, peer: Peer) -> Outgoing:
        outgoing = self._outgoing[key_of(request)] = Outgoing(request, peer)
        self.wire.send(request, peer)
        self._spawn(self._insist(outgoing))
        outgoing.final.add_done_callback(lambda _: _forget_later(self._outgoing, outgoing))
        return outgoing

    def _take_response(self, response: SipResponse) -> None:
        outgoing = self._outgoing.get(key_of(response))
        if not (outgoing and _same_branch(outgoing.request, response)):
            return
        if outgoing.request.method == "INVITE" and response.status_code >= 300:
            outgoing.ack = sibling(outgoing.request, "ACK", response.get_header("To"))
        if outgoing.ack and response.status_code >= 200:
            self.wire.send(outgoing.ack, outgoing.peer)
        outgoing.take(response)

    def _cancel(self, cancel: Incoming) -> None:
        invite = self._incoming.get(key_of(cancel.request, "INVITE"))
        if not (invite and _same_branch(invite.request, cancel.request)):
            return cancel.respond(481)
        cancel.dialog = invite.dialog
        cancel.respond(200)
        if not invite.answered.done():
            invite.respond(487)
            invite.on_cancel()
        return None

    def _follow_answer(self, incoming: Incoming) -> None:
        _forget_later(self._incoming, incoming)
        assert incoming.response
        needs_repeating = incoming.peer.transport == "UDP" or incoming.response.status_code < 300
        if incoming.request.method == "INVITE" and needs_repeating:
            self._spawn(self._await_ack(incoming))

    async def _await_ack(self, invite: Incoming) -> None:
        await _repeat(invite.send, invite.ack)
        if not invite.ack.done():
            invite.ack.set_result(None)

    async def _insist(self, outgoing: Outgoing) -> None:
        def send() -> None:
            if outgoing.peer.transport == "UDP":
                self.wire.send(outgoing.request, outgoing.peer)

        is_invite = outgoing.request.method == "INVITE"
        awaited: asyncio.Future[Any] = outgoing.heard if is_invite else outgoing.final
        await _repeat(send, awaited, LIFE_SECONDS if is_invite else T2)
        if not awaited.done():
            outgoing.give_up()


def _same_branch(one: Message, other: Message) -> bool:
    return one.via[0].branch == other.via[0].branch


def _forget_later(known: dict[Key, Any], transaction: Incoming | Outgoing) -> None:
    """Until then, a repeated message gets the same answer."""

    def forget() -> None:
        if known.get(key := key_of(transaction.request)) is transaction:
            del known[key]

    asyncio.get_running_loop().call_later(LIFE_SECONDS, forget)
