"""What a phone call asks of its wire."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from antiphon_pipeline.audio.pcm import AudioSegment, Decoder, Encoder, Encoding
from antiphon_pipeline.session.playout import Pace

from .jitter import FRAME_SECONDS, JitterBuffer

FAR_BUFFER_SECONDS = 0.25
"""What the network and the caller's phone may still hold, which nothing reports."""
LONGEST_STALL_SECONDS = 0.1


class LineFault(Exception):
    """The far end does not follow its protocol, so the call ends."""


class Line(ABC):
    pace = Pace(0.12)
    gap_seconds = 1.0
    """Over TCP, a pause in the audio is more often a stall than a silence."""

    def __init__(self, *, can_transfer: bool) -> None:
        self.can_transfer, self.is_held = can_transfer, False
        self.transfer_target: str | None = None
        self.inbox = JitterBuffer(self.gap_seconds)
        self.on_key: Callable[[str], None] = lambda _: None
        self.on_hold: Callable[[], None] = lambda: None
        """Called when `is_held` has changed."""
        self._clock = asyncio.get_running_loop().time
        self.alive_at = self._clock()
        self._unsent = bytearray()
        self.use(Encoding.PCMU)

    def use(self, encoding: Encoding, rate: int | None = None) -> None:
        self.encoding = encoding
        self._encoder, self._decoder = Encoder(encoding, rate), Decoder(encoding, rate)
        self._silent_frame = self._encoder.encode(
            AudioSegment.silence(FRAME_SECONDS, self._decoder.rate)
        )
        self._unsent.clear()

    @abstractmethod
    async def run(self) -> None:
        """Carry the call until the far end has gone."""

    def play(self, audio: AudioSegment) -> None:
        self._unsent += self._encoder.encode(audio)

    def clear(self) -> None:
        self._unsent.clear()

    async def drain(self) -> None:
        """Wait until the caller has heard everything."""
        await asyncio.sleep(FAR_BUFFER_SECONDS)

    async def transfer(self, target: str) -> str | None:
        """`busy`, `no-answer`, `failed` or None. By default it is left to the call's next step."""
        self.transfer_target = target
        return None

    async def _hear(self, data: bytes, number: int | None = None) -> None:
        """For a stream, which can be made to wait."""
        while self.inbox.is_full:
            await asyncio.sleep(FRAME_SECONDS)
        self.inbox.put(self._decoder.decode(data), number)
        await asyncio.sleep(0)  # a flood is no reason to keep other calls waiting

    async def _send_steadily(self, send: Callable[[bytes], None]) -> None:
        """For a far end that plays each frame as it comes. It gets silence between replies."""
        due = self._clock()
        while True:
            size = len(self._silent_frame)
            frame = bytes(self._unsent[:size])
            del self._unsent[:size]
            send(frame + self._silent_frame[len(frame) :])
            due = max(due + FRAME_SECONDS, self._clock() - LONGEST_STALL_SECONDS)
            await asyncio.sleep(due - self._clock())
