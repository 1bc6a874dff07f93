"""Where WebRTC listens, which aiortc has no settings for, and how browsers find their way there."""

import asyncio
import base64
import hmac
import random
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from typing import Any, Self

from aioice import Candidate, ice
from aioice.candidate import candidate_foundation, candidate_priority
from aiortc import RTCPeerConnection
from aiortc.rtcicetransport import parse_stun_turn_uri

from antiphon_agents import ConfigError

from ..errors import ApiError, Json
from ..network import bind_udp, family_of, serve_datagrams
from ..settings import Settings

STUN_WAIT_SECONDS = 0.3
TURN_CREDENTIAL_SECONDS = 300
"""A relay checks them only when a call begins."""


@dataclass(frozen=True)
class Ice:
    addresses: Sequence[str] = ()
    ports: Sequence[int] = (0,)
    public_address: str | None = None
    servers: Sequence[str] = ()
    turn_secret: str = ""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        first, last = settings.webrtc_ports or (0, 0)
        secret = settings.turn_secret.get_secret_value().strip() if settings.turn_secret else ""
        if not secret and any(url.startswith("turn") for url in settings.ice_servers):
            raise ConfigError("Set ANTIPHON_TURN_SECRET to the TURN server's static-auth-secret.")
        addresses = [str(address) for address in settings.webrtc_addresses]
        public = str(settings.public_address) if settings.public_address else None
        return cls(addresses, range(first, last + 1), public, settings.ice_servers, secret)

    def servers_for_browser(self) -> list[Json]:
        username = f"{round(time.time()) + TURN_CREDENTIAL_SECONDS}:{secrets.token_hex(8)}"
        signature = hmac.digest(self.turn_secret.encode(), username.encode(), "sha1")
        account = {"username": username, "credential": base64.b64encode(signature).decode()}
        return [{"urls": url} | (account if url.startswith("turn") else {}) for url in self.servers]

    def direct(self, peer: RTCPeerConnection) -> None:
        """Call it between the remote description and the local one."""
        carriers = [transceiver.receiver for transceiver in peer.getTransceivers()]
        for carrier in filter(None, [*carriers, peer.sctp]):
            connection: Any = carrier.transport.transport.iceGatherer._connection
            connection.get_component_candidates = partial(self._gather, connection)

    async def _gather(
        self, connection: ice.Connection, component: int, addresses: list[str]
    ) -> list[Candidate]:
        """aioice's own omits loopback, takes any port, and waits 5 s for a STUN server."""
        protocols = []
        for address in self.addresses or [*addresses, "127.0.0.1"]:
            if bound := self.bind(address):
                protocols.append(protocol := ice.StunProtocol(connection))
                protocol.local_candidate = _candidate(component, "host", *bound.getsockname()[:2])
                await serve_datagrams(bound, protocol)
                connection._protocols.append(protocol)
        if not protocols:
            message = "No UDP port is free for WebRTC. A WebSocket still works."
            raise ApiError("no_free_port", message, status=503)
        hosts = [protocol.local_candidate for protocol in protocols]
        outward = [p for p in protocols if not ip_address(p.local_candidate.host).is_loopback]
        return hosts + await self._seen_from_outside(outward or protocols)

    def bind(self, address: str) -> socket.socket | None:
        """From a random port on, so that a call seldom gets the late packets of the one before."""
        start = random.randrange(len(self.ports))
        for step in range(len(self.ports)):
            with suppress(OSError):
                return bind_udp(address, self.ports[(start + step) % len(self.ports)])
        return None

    async def _seen_from_outside(self, protocols: list[ice.StunProtocol]) -> list[Candidate]:
        if public := self.public_address:
            hosts = (protocol.local_candidate for protocol in protocols)
            return [_mapped(h, public) for h in hosts if family_of(h.host) == family_of(public)]
        stun = next((parse_stun_turn_uri(u) for u in self.servers if u.startswith("stun")), None)
        asking = [
            asyncio.create_task(ice.server_reflexive_candidate(each, (stun["host"], stun["port"])))
            for each in protocols
            if stun and family_of(each.local_candidate.host) == socket.AF_INET
        ]
        if not asking:
            return []
        answered, late = await asyncio.wait(asking, timeout=STUN_WAIT_SECONDS)
        for task in late:
            task.cancel()
        return [task.result()[0] for task in answered if not task.exception()]


def _candidate(component: int, kind: str, host: str, port: int) -> Candidate:
    foundation = candidate_foundation(kind, "udp", host)
    priority = candidate_priority(component, kind)
    return Candidate(foundation, component, "udp", priority, host, port, kind)


def _mapped(inner: Candidate, address: str) -> Candidate:
    outer = _candidate(inner.component, "srflx", address, inner.port)
    outer.related_address, outer.related_port = inner.host, inner.port
    return outer
