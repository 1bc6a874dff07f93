"""A call in stereo, as it happened: the caller on the left, and the agent on the right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .files import SoundWriter
from .pcm import AudioSegment, Resampler

RATE = 24_000
CALLER, AGENT = 0, 1
STALL_SECONDS = 1.0
"""A caller's audio may be this late and still follow on. After that, there was a gap."""


@dataclass(frozen=True)
class Stretch:
    seconds: float
    pieces: Sequence[tuple[int, float, AudioSegment]]
    """Each with its side, and the time in the call at which it begins."""


class TwoTrack:
    """Times are in seconds from the start of the call."""

    def __init__(self) -> None:
        self._pieces: list[tuple[int, float, AudioSegment]] = []
        self._ends = [0.0, 0.0]
        self._ahead = 0.0
        """Of the clock, after a caller has sent audio faster than it plays."""

    def hear(self, audio: AudioSegment, now: float) -> None:
        began, end = now + self._ahead - audio.seconds, self._ends[CALLER]
        self._add(CALLER, max(0, began) if not end or began - end > STALL_SECONDS else end, audio)
        self._ahead = max(self._ahead, self._ends[CALLER] - now)

    def say(self, audio: AudioSegment, now: float) -> None:
        self._add(AGENT, max(self._ends[AGENT], now + self._ahead), audio)

    def take(self, now: float, *, is_last: bool) -> Stretch:
        """What has come since the last time, and how far the call can no longer change."""
        pieces, self._pieces, now = self._pieces, [], now + self._ahead
        return Stretch(max(now, *self._ends) if is_last else now - 2 * STALL_SECONDS, pieces)

    def _add(self, side: int, at: float, audio: AudioSegment) -> None:
        self._pieces.append((side, at, audio))
        self._ends[side] = at + audio.seconds


class Mixer:
    """From stretches to the pieces of one Ogg Opus file. It takes time, so give it a thread."""

    def __init__(self) -> None:
        self._writer = SoundWriter("opus", RATE, "stereo")
        self._resamplers = Resampler(RATE), Resampler(RATE)
        self._unwritten = bytearray(), bytearray()
        self._written_samples = 0
        self._ends = [0.0, 0.0]

    def write(self, stretch: Stretch, *, is_last: bool) -> bytes:
        for side, at, audio in stretch.pieces:
            if at > self._ends[side]:
                self._unwritten[side].extend(self._resamplers[side].flush().samples.tobytes())
                self._fill(side, at)
            self._unwritten[side].extend(self._resamplers[side].feed(audio).samples.tobytes())
            self._ends[side] = at + audio.seconds
        size, channels = max(0, round(stretch.seconds * RATE) - self._written_samples) * 2, []
        for side, unwritten in enumerate(self._unwritten):
            self._fill(side, stretch.seconds)
            channels.append(np.frombuffer(bytes(unwritten[:size]), np.int16))
            del unwritten[:size]
        self._written_samples += size // 2
        data = self._writer.write(*(AudioSegment(samples, RATE) for samples in channels))
        return data + self._writer.finish() if is_last else data

    def _fill(self, side: int, until: float) -> None:
        missing = (round(until * RATE) - self._written_samples) * 2 - len(self._unwritten[side])
        self._unwritten[side].extend(bytes(max(0, missing)))
