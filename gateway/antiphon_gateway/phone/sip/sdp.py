"""Agreeing on a call's audio: offers and answers (RFC 3264)."""

import re
import secrets
from dataclasses import dataclass, replace

from aiosipua import (
    SdpMessage,
    SdpNegotiationError,
    build_sdp,
    negotiate_sdp,
    parse_sdp,
    serialize_sdp,
)

from antiphon_pipeline.audio.pcm import Encoding

from ...network import Address, as_address

ENCODINGS = {0: Encoding.PCMU, 8: Encoding.PCMA}
DIRECTIONS = ("sendrecv", "sendonly", "recvonly", "inactive")


@dataclass(frozen=True)
class Terms:
    address: Address | None = None
    """None if the peer gave none that audio can be sent to."""
    audio_type: int = 0
    key_types: tuple[int | None, ...] = ()
    may_send: bool = False
    is_held: bool = False


class Negotiation:
    """Its methods raise ValueError for a description that we cannot go along with."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._id, self._version = str(secrets.randbelow(2**31)), 0
        self._last = ""

    def offer(self) -> str:
        if self._last:
            ours = parse_sdp(self._last)
            assert ours.audio
            kept = {k: v for k, v in ours.audio.attributes.items() if k not in DIRECTIONS}
            ours.audio.attributes = kept | {"sendrecv": []}
        else:
            ours = build_sdp(self._host, self._port, 0, "PCMU", session_id=self._id)
            ours.media[0].formats.insert(1, "8")
            ours.media[0].attributes["rtpmap"].insert(1, "8 PCMA/8000")
        return self._write(ours)

    def answer(self, offer: str) -> tuple[Terms, str]:
        terms, ours = self._match(offer)
        return terms, self._write(ours)

    def read_answer(self, answer: str) -> Terms:
        """A peer may send keys under the number in our offer, whatever its own is."""
        terms = self._match(answer)[0]
        offered = re.findall(r"rtpmap:(\d+) telephone-event", self._last)
        return replace(terms, key_types=(*terms.key_types, *map(int, offered)))

    def _match(self, text: str) -> tuple[Terms, SdpMessage]:
        theirs = parse_sdp(text)
        audio, address = theirs.audio, theirs.rtp_address
        if not (audio and address and audio.proto == "RTP/AVP" and 0 < audio.port < 2**16 - 1):
            raise ValueError("it has no unencrypted audio")
        if not audio.attributes.keys() & DIRECTIONS:
            audio.attributes |= {name: [] for name in DIRECTIONS if name in theirs.attributes}
        audio.attributes.pop("ptime", None)  # or the answer would repeat it
        events = (c for c in audio.codecs if c.encoding_name.lower() == "telephone-event")
        key_type = next((codec.payload_type for codec in events if codec.clock_rate == 8000), None)
        try:
            ours, audio_type = negotiate_sdp(
                theirs, self._host, self._port, list(ENCODINGS), key_type or 0, session_id=self._id
            )
        except SdpNegotiationError:
            raise ValueError("it has neither PCMU nor PCMA") from None
        host = as_address(address[0])
        is_nowhere = bool(host and host.is_unspecified)  # the old way to put a call on hold
        terms = Terms(
            (str(host), audio.port) if host and not is_nowhere else None,
            audio_type,
            (key_type,),
            may_send=audio.direction in ("sendrecv", "recvonly") and not is_nowhere,
            is_held=audio.direction != "sendrecv" or is_nowhere,
        )
        return terms, ours

    def _write(self, ours: SdpMessage) -> str:
        """Its version rises only when it changes."""
        ours.origin.session_version = str(self._version)
        if serialize_sdp(ours) != self._last:
            self._version += 1
            ours.origin.session_version = str(self._version)
            self._last = serialize_sdp(ours)
        return self._last
