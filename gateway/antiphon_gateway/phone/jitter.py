"""The caller's audio in order and without holes, and with no delay while it comes that way."""

import asyncio
from contextlib import suppress

import numpy as np
from aiortp import PcmConcealer

from antiphon_pipeline.audio.pcm import AudioSegment

FRAME_SECONDS = 0.02
REORDER_SECONDS = 0.08
"""How long a missing frame may hold up those behind it."""
LONGEST_STEP = 100
"""Numbers that are further apart belong to different streams."""
MOST_FRAMES = 250


class JitterBuffer:
    def __init__(self, gap_seconds: float) -> None:
        """When nothing comes for `gap_seconds`, the caller is taken to be silent."""
        self._gap_seconds, self._clock = gap_seconds, asyncio.get_running_loop().time
        self._waiting: dict[int, tuple[AudioSegment, float]] = {}
        """By their place in the stream, with the time at which each came."""
        self._next = self._end = 0
        self._highest_number: int | None = None
        self._has_come = asyncio.Event()
        self._heard_until, self._is_filling = self._clock(), False
        self._last = AudioSegment.silence(FRAME_SECONDS, 8000)
        self._concealer: PcmConcealer | None = None

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MOST_FRAMES

    def restart(self) -> None:
        """The next number has nothing to do with the last."""
        self._highest_number = None

    def put(self, audio: AudioSegment, number: int | None = None) -> None:
        """`number` may wrap at 16 bits. Empty audio only takes up its number."""
        step = 1
        if number is not None and self._highest_number is not None:
            step = (number - self._highest_number + 2**15) % 2**16 - 2**15
            step = step if abs(step) <= LONGEST_STEP else 1
        place = self._end - 1 + step
        if place >= self._next and not self.is_full:
            self._waiting.setdefault(place, (audio, self._clock()))
            if step > 0:
                self._end, self._highest_number = place + 1, number
            self._has_come.set()

    async def get(self) -> AudioSegment:
        while True:
            if found := self._waiting.pop(self._next, None):
                self._next += 1
                if found[0].seconds:
                    self._last, self._concealer, self._is_filling = found[0], None, False
                    self._heard_until = self._clock()
                    return found[0]
            elif self._waiting:
                first_came = min(came for _, came in self._waiting.values())
                if not await self._comes_by(first_came + REORDER_SECONDS):
                    self._next += 1
                    if not self._is_filling:  # or silence has taken its place already
                        return self._conceal()
            else:
                patience = FRAME_SECONDS if self._is_filling else self._gap_seconds
                if not await self._comes_by(self._heard_until + patience):
                    return self._fill()

    async def _comes_by(self, deadline: float) -> bool:
        self._has_come.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await self._has_come.wait()
        return self._has_come.is_set()

    def _conceal(self) -> AudioSegment:
        if not self._concealer:
            self._concealer = PcmConcealer(self._last.rate)
            self._concealer.update(self._last.samples.tobytes())
        made_up = self._concealer.conceal(len(self._last.samples))
        return AudioSegment(np.frombuffer(made_up, np.int16), self._last.rate)

    def _fill(self) -> AudioSegment:
        """Phones may send nothing in a pause, and a turn ends only on silence that is heard."""
        since, self._heard_until, self._is_filling = self._heard_until, self._clock(), True
        return AudioSegment.silence(self._heard_until - since, self._last.rate)
