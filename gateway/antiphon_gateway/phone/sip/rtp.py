"""A call's audio and keys over RTP (RFC 3550 and 4733)."""

import asyncio
import secrets
import socket
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from aiortp import DtmfEvent, RtcpSdesPacket, RtcpSrPacket, RtpPacket, is_rtcp
from aiortp.clock import current_ntp_time
from aiortp.packet import RtcpSenderInfo, RtcpSourceInfo

from antiphon_pipeline.audio.pcm import Decoder

from ...network import Address, as_address, receive_datagrams, send_datagram
from ...realtime.call import until_one_ends
from ..line import Line
from .sdp import ENCODINGS, Terms

REPORT_SECONDS = 5
CNAME = 1


class RtpLine(Line):
    gap_seconds = 0.12

    def __init__(self, signalling_host: str) -> None:
        super().__init__(can_transfer=True)
        self.has_ended, self.is_connected = asyncio.Event(), asyncio.Event()
        self._signalling_host, self._terms = signalling_host, Terms()
        self._offered: Address | None = None
        self._source: Address | None = None
        """Where the peer's packets really come from, and so where ours go."""
        self._is_running = False
        self._their_ssrc: int | None = None
        self._presses: deque[tuple[int, int, int]] = deque(maxlen=8)
        self._ssrc, self._first_number = secrets.randbits(32), secrets.randbits(16)
        self._timestamp, self._packets, self._bytes = secrets.randbits(32), 0, 0

    @asynccontextmanager
    async def listening(self, rtp: socket.socket, rtcp: socket.socket) -> AsyncIterator[None]:
        with (
            rtp,
            rtcp,
            closing(await receive_datagrams(rtp, self._take_packet)) as self._rtp,
            closing(await receive_datagrams(rtcp, self._take_report)) as self._rtcp,
        ):
            yield

    def follow(self, terms: Terms) -> None:
        if terms.address and terms.address != self._offered:
            self._offered, self._source = terms.address, None
        if ENCODINGS[terms.audio_type] is not self.encoding:
            self.use(ENCODINGS[terms.audio_type])
        was_held = self.is_held
        self._terms, self.is_held, self.alive_at = terms, terms.is_held, self._clock()
        if self.is_held != was_held:
            self.on_hold()

    async def run(self) -> None:
        self._is_running = True
        await until_one_ends(self._send_steadily(self._send), self._report(), self.has_ended.wait())

    def _take_packet(self, data: bytes, source: Address) -> None:
        if is_rtcp(data):
            return self._take_report(data, source)
        with suppress(ValueError):
            packet = RtpPacket.parse(data)
            if self._is_peer(source):
                self._take(packet)
        return None

    def _is_peer(self, source: Address) -> bool:
        """Behind NAT it cannot know its address, so the first likely sender is taken for it."""
        offered = as_address(self._offered[0]) if self._offered else None
        is_likely = source[0] in (self._signalling_host, str(offered)) or (
            offered is not None and not offered.is_global
        )
        if source == self._offered or (is_likely and not self._source):
            self._source = source
        return source == self._source

    def _take(self, packet: RtpPacket) -> None:
        self.alive_at = self._clock()
        self.is_connected.set()
        if not self._is_running:  # what comes before the answer is a tone or an announcement
            return
        if packet.ssrc != self._their_ssrc:
            self._their_ssrc = packet.ssrc
            self.inbox.restart()
        encoding = None if self.is_held else ENCODINGS.get(packet.payload_type)
        audio = Decoder(encoding or self.encoding).decode(packet.payload if encoding else b"")
        self.inbox.put(audio, packet.sequence_number)
        if packet.payload_type in self._terms.key_types:
            event = DtmfEvent.parse(packet.payload)
            if (press := (packet.ssrc, packet.timestamp, event.event)) not in self._presses:
                self._presses.append(press)  # every packet of one press has the same timestamp
                self.on_key(event.digit)

    def _take_report(self, data: bytes, source: Address) -> None:
        """A phone that sends nothing in silence still sends these."""
        if is_rtcp(data) and (peer := self._source or self._offered) and source[0] == peer[0]:
            self.alive_at = self._clock()

    def _send(self, frame: bytes) -> None:
        self._timestamp = (self._timestamp + len(frame)) % 2**32
        if self._terms.may_send and (peer := self._source or self._offered):
            number, is_first = (self._first_number + self._packets) % 2**16, not self._packets
            header = self._terms.audio_type, is_first, number, self._timestamp, self._ssrc
            send_datagram(self._rtp, RtpPacket(*header, frame).serialize(), peer)
            self._packets, self._bytes = self._packets + 1, self._bytes + len(frame)

    async def _report(self) -> None:
        """Some peers take a call without reports for dead, above all on hold."""
        name = bytes(RtcpSdesPacket([RtcpSourceInfo(self._ssrc, [(CNAME, b"antiphon")])]))
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            sent = RtcpSenderInfo(
                current_ntp_time(), self._timestamp, self._packets, self._bytes % 2**32
            )
            if (peer := self._source or self._offered) and peer[1] < 2**16 - 1:
                report = bytes(RtcpSrPacket(self._ssrc, sent)) + name
                send_datagram(self._rtcp, report, (peer[0], peer[1] + 1))
