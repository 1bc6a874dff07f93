"""Sending audio at the pace at which it is heard, so that to pause is just to withhold it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import Counter

from ..audio.pcm import AudioSegment

CHUNK_SECONDS = 0.02

underruns = Counter("antiphon_underruns", "Gaps in a message because its audio was not ready.")


@dataclass(frozen=True)
class Pace:
    """How a transport takes audio."""

    lead_seconds: float
    """How far ahead of the listener it is sent."""
    unconfirmed_seconds: Callable[[], float] = lambda: 0
    """What the far end has yet to report as played, if it makes such reports."""


class Playout:
    def __init__(
        self,
        pace: Pace,
        may_speak: asyncio.Event | None = None,
        chunk_seconds: float = CHUNK_SECONDS,
    ) -> None:
        self._pace, self._chunk_seconds, self._may_speak = pace, chunk_seconds, may_speak
        self._clock = asyncio.get_running_loop().time
        self._runs_dry_at = 0.0
        self._is_flowing = False

    @property
    def unheard_seconds(self) -> float:
        """Audio that has been sent, and that the listener has yet to reach."""
        return max(self._seconds_ahead, self._pace.unconfirmed_seconds())

    async def play(
        self, audio: AudioSegment, send: Callable[[AudioSegment], None], *, goes_on: bool
    ) -> None:
        """By the clock alone: waiting for reports would leave gaps on a slow line.

        Audio that `goes_on` with a message should follow the last without a gap.
        """
        self._is_flowing &= goes_on
        lead = self._pace.lead_seconds
        fits_whole = self._seconds_ahead + audio.seconds <= lead
        for chunk in audio.chunks(lead if fits_whole else self._chunk_seconds):
            if (early := self._seconds_ahead + chunk.seconds - lead) > 0:
                await asyncio.sleep(early)
            await self.wait_for_floor()
            now = self._clock()
            if self._is_flowing and now - self._runs_dry_at > CHUNK_SECONDS:
                underruns.inc()
            self._is_flowing = True
            self._runs_dry_at = max(self._runs_dry_at, now) + chunk.seconds
            send(chunk)

    async def wait_for_floor(self) -> None:
        if self._may_speak and not self._may_speak.is_set():
            self._is_flowing = False
            await self._may_speak.wait()

    async def drain(self) -> None:
        await asyncio.sleep(self._seconds_ahead)
        while self._pace.unconfirmed_seconds():
            await asyncio.sleep(CHUNK_SECONDS)

    @property
    def _seconds_ahead(self) -> float:
        return max(0.0, self._runs_dry_at - self._clock())
