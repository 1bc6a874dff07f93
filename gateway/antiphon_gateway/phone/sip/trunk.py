"""The provider or PBX that we register with, and make calls through."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress

from aiosipua import Dialog, SipDigestAuth, SipResponse, generate_call_id, generate_tag, parse_uri

from ...network import family_of
from ..settings import PhoneSettings
from .party import SIP_PORT, Party, bare_uri
from .wire import Peer

logger = logging.getLogger(__name__)

EXPIRES_SECONDS, RETRY_SECONDS = 300, 30
KEEP_ALIVE_SECONDS = 25
"""A router may forget a quiet UDP flow after 30 s."""
FAREWELL_SECONDS = 1


class Trunk:
    def __init__(
        self, settings: PhoneSettings, host: str, meet: Callable[[Dialog, Peer], Party]
    ) -> None:
        """`host` is the address that we listen on."""
        uri, password = parse_uri(settings.sip_trunk or ""), settings.sip_trunk_password
        self.user, self._uri, self._family, self._meet = uri.user or "", uri, family_of(host), meet
        self._transport = (uri.params.get("transport") or "udp").upper()
        self.domain = f"{uri.host}:{uri.port}" if uri.port else uri.host
        name = settings.sip_trunk_username or self.user
        self._credentials = (
            SipDigestAuth(name, password.get_secret_value().strip()) if password else None
        )
        self._addresses: set[str] = set()
        self._seconds = EXPIRES_SECONDS

    def credentials_for(self, peer: Peer) -> SipDigestAuth | None:
        """Anyone else could guess the password at leisure from our answer to their challenge."""
        return self._credentials if peer.host in self._addresses else None

    async def party(self, from_user: str, to_uri: str, target: str) -> Party:
        """Raises OSError."""
        ours = f"sip:{from_user}@{self._uri.host}"
        dialog = Dialog(generate_call_id("antiphon"), generate_tag(), "", ours, to_uri, target)
        party = self._meet(dialog, await self._locate())
        party.our_user = self.user
        return party

    async def stay_registered(self) -> None:
        record, party = f"sip:{self.user}@{self._uri.host}", None
        try:
            while True:
                try:
                    party = await self.party(self.user, record, f"sip:{self.domain}")
                    seconds = await self._register(party)
                    logger.info("Registered as %s", record)
                    while True:
                        await self._keep_open(party, seconds / 2)
                        seconds = await self._register(party)
                except OSError as error:
                    logger.error("Cannot register as %s: %s", record, error)
                    party = None
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            if party:
                with suppress(TimeoutError):
                    async with asyncio.timeout(FAREWELL_SECONDS):
                        await party.request("REGISTER", {"Expires": "0"})

    async def _locate(self) -> Peer:
        host, port = self._uri.host.strip("[]"), self._uri.port or SIP_PORT
        found = await asyncio.get_running_loop().getaddrinfo(
            host, port, family=self._family, type=socket.SOCK_DGRAM
        )
        self._addresses |= {str(entry[4][0]) for entry in found}
        return Peer(str(found[0][4][0]), port, self._transport)

    async def _keep_open(self, party: Party, seconds: float) -> None:
        """Until it is time to register again, which a lost connection brings forward."""
        wire = party.transactions.wire
        while seconds > 0 and wire.is_open(party.peer):
            await asyncio.sleep(min(seconds, KEEP_ALIVE_SECONDS))
            seconds -= KEEP_ALIVE_SECONDS
            wire.send(b"\r\n\r\n", party.peer)

    async def _register(self, party: Party) -> int:
        response = await party.request("REGISTER", {"Expires": str(self._seconds)})
        if response.status_code == 423:
            self._seconds = _number(response.get_header("Min-Expires")) or self._seconds
            response = await party.request("REGISTER", {"Expires": str(self._seconds)})
        if response.status_code >= 300:
            raise OSError(f"{response.status_code} {response.reason_phrase[:80]}")
        return _granted(response, party) or self._seconds


def _granted(response: SipResponse, party: Party) -> int:
    ours = parse_uri(bare_uri(party.introduction["Contact"]))
    bindings = [each for each in response.contact if each.uri.user == ours.user]
    exact = [each for each in bindings if (each.uri.host, each.uri.port) == (ours.host, ours.port)]
    lives = filter(None, (_number(each.params.get("expires")) for each in exact or bindings))
    return min(lives, default=_number(response.get_header("Expires")))


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0
