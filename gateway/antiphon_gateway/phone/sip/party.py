"""The other end of a dialog, and our requests to it."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from aiosipua import Dialog, SipDigestAuth, SipRequest, SipResponse, parse_uri
from aiosipua.auth import answer_challenge
from aiosipua.utils import format_addr

from ...network import as_address
from .transactions import LIFE_SECONDS, Outgoing, Transactions, key_of, sibling
from .wire import Peer

SIP_PORT = 5060
RING_SECONDS = 45
ALLOW = {"Allow": "INVITE, ACK, CANCEL, BYE, OPTIONS, UPDATE, INFO, NOTIFY"}
SDP = {"Content-Type": "application/sdp"}


def bare_uri(header: str | None) -> str:
    """As it was written, since the library would turn tel: into sip:."""
    found = re.search(r"<([^<>]*)>[^<>]*$", header or "")
    return found[1] if found else (header or "").partition(";")[0].strip()


@dataclass
class Party:
    """Requests go to where its own came from, which gets through NAT."""

    transactions: Transactions
    dialog: Dialog
    peer: Peer
    our_host: str
    credentials: SipDigestAuth | None = None
    our_user: str = "antiphon"

    @property
    def introduction(self) -> dict[str, str]:
        address = format_addr(self.our_host, self.transactions.wire.port)
        transport = ";transport=tcp" if self.peer.transport == "TCP" else ""
        return {"Contact": f"<sip:{self.our_user}@{address}{transport}>"} | ALLOW

    def pass_by_proxy(self) -> None:
        """One that records no route wants no more of the call. A Contact behind NAT is no way."""
        contact = parse_uri(self.dialog.remote_target)
        theirs, proxys = as_address(contact.host.strip("[]")), as_address(self.peer.host)
        is_usable = theirs and proxys and (theirs.is_global or not proxys.is_global)
        if (
            is_usable
            and not self.dialog.route_set
            and 0 < (port := contact.port or SIP_PORT) < 2**16
        ):
            transport = "TCP" if (contact.params.get("transport") or "").upper() == "TCP" else "UDP"
            if (str(theirs), port) != (self.peer.host, self.peer.port):
                self.peer = Peer(str(theirs), port, transport)

    async def request(
        self, method: str, headers: Mapping[str, str] | None = None, body: str = ""
    ) -> SipResponse:
        """Its final answer. A failure to get one is an answer too."""
        response = await self._exchange(request := self._build(method, headers, body))
        status = response.status_code
        if self.credentials and status in (401, 407):
            proof = answer_challenge(self.credentials, response, status, method, request.uri)
            if proof:
                headers = {**(headers or {}), proof[0]: proof[1]}
                response = await self._exchange(self._build(method, headers, body))
        return response

    def _build(
        self, method: str, headers: Mapping[str, str] | None = None, body: str = ""
    ) -> SipRequest:
        port, transport = self.transactions.wire.port, self.peer.transport
        request = self.dialog.create_request(
            method, via_host=self.our_host, via_port=port, via_transport=transport
        )
        introduction = {} if method in ("ACK", "BYE") else self.introduction
        for name, value in {**introduction, **(headers or {})}.items():
            request.set_header(name, value)
        request.text = body
        return request

    async def _exchange(self, request: SipRequest) -> SipResponse:
        if not await self._reach():
            return self.dialog.create_response(request, 503)
        outgoing = self.transactions.send(request, self.peer)
        if request.method == "INVITE":
            await self._ring(outgoing)
        return await asyncio.shield(outgoing.final)

    async def _reach(self) -> bool:
        with suppress(OSError, OverflowError):
            port = parse_uri(self.dialog.remote_target).port or SIP_PORT
            self.peer = await self.transactions.wire.reach(self.peer, port)
            return True
        return False

    async def _ring(self, invite: Outgoing) -> None:
        try:
            await asyncio.wait([invite.final], timeout=RING_SECONDS)
        finally:
            if not invite.final.done():
                self.transactions.send(sibling(invite.request, "CANCEL"), self.peer)
        await asyncio.wait([invite.final], timeout=LIFE_SECONDS)
        invite.give_up()
        if (response := invite.final.result()).status_code < 300:
            await self._confirm(invite, response)

    async def _confirm(self, invite: Outgoing, response: SipResponse) -> None:
        dialog = self.dialog
        dialog.remote_tag = (response.to_addr and response.to_addr.tag) or ""
        dialog.remote_target = bare_uri(response.get_header("Contact")) or dialog.remote_target
        dialog.route_set = response.get_header_values("Record-Route")[::-1]
        dialog.confirm()
        self.pass_by_proxy()
        await self._reach()
        invite.peer, invite.ack = self.peer, self._build("ACK")
        invite.ack.set_header("CSeq", f"{key_of(invite.request)[2]} ACK")
        self.transactions.wire.send(invite.ack, self.peer)
