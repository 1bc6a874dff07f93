"""Choosing where WebRTC listens, which aiortc has no settings for."""

from collections.abc import Sequence
from typing import Any

import aioice.ice
from aiortc import RTCPeerConnection

STUN_WAIT_SECONDS = 0.3


def limit_gathering(peer: RTCPeerConnection, chosen_addresses: Sequence[str]) -> None:
    """Call it between the remote description and the local one.

    Left alone, aioice omits loopback, so a machine with no network could not call itself, and it
    waits 5 s for a STUN server.
    """
    carriers = [transceiver.receiver for transceiver in peer.getTransceivers()]
    for carrier in filter(None, [*carriers, peer.sctp]):
        _limit(carrier.transport.transport.iceGatherer._connection, chosen_addresses)


def _limit(connection: Any, chosen_addresses: Sequence[str]) -> None:
    async def gather(component: int, addresses: list[str]) -> Any:
        return await aioice.ice.Connection.get_component_candidates(
            connection,
            component,
            list(chosen_addresses) or [*addresses, "127.0.0.1"],
            STUN_WAIT_SECONDS,  # type: ignore[arg-type]
        )

    connection.get_component_candidates = gather
