"""Sending audio at the pace at which it is heard, so that to pause is just to withhold it."""

import asyncio
from collections.abc import Callable

from .audio import Audio

CHUNK_SECONDS = 0.02


class Playout:
    def __init__(
        self,
        lead_seconds: float,
        may_speak: asyncio.Event | None = None,
        chunk_seconds: float = CHUNK_SECONDS,
    ) -> None:
        """`lead_seconds` is how far ahead of the listener audio is sent."""
        self._lead, self._chunk_seconds = lead_seconds, chunk_seconds
        self._may_speak = may_speak
        self._runs_dry_at = 0.0

    @property
    def unheard_seconds(self) -> float:
        """Audio that has been sent, and that the listener has yet to reach."""
        return max(0.0, self._runs_dry_at - _now())

    async def play(self, audio: Audio, send: Callable[[Audio], None]) -> None:
        for chunk in audio.chunks(self._chunk_seconds):
            if (early := self.unheard_seconds + chunk.seconds - self._lead) > 0:
                await asyncio.sleep(early)
            if self._may_speak:
                await self._may_speak.wait()
            self._runs_dry_at = max(self._runs_dry_at, _now()) + chunk.seconds
            send(chunk)

    async def drain(self) -> None:
        await asyncio.sleep(self.unheard_seconds)


def _now() -> float:
    return asyncio.get_running_loop().time()
