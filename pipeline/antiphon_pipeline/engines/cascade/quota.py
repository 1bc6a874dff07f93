"""One call's share of the inference that all calls use.

A call with a radio on asks for one transcription after another and never hears a reply out.
Such a call gives way to the others, and is the first to lose its speculation.
"""

import asyncio
from collections.abc import Callable

from ...inference.workload import DecayingSum

MEMORY_SECONDS = 30.0
FREE_ATTEMPTS = 5
PENALTY_PER_ATTEMPT_SECONDS = 0.6
LONGEST_PENALTY_SECONDS = 6.0
BUSY, CROWDED, FULL = 0.25, 0.6, 0.85
LONG_PAUSE_SECONDS, SHORT_PAUSE_SECONDS = 0.45, 0.15


class InferenceQuota:
    def __init__(self, load: Callable[[], float]) -> None:
        self._load = load
        self._clock = asyncio.get_running_loop().time
        self.reset()

    def reset(self) -> None:
        """The caller has heard a reply out, so this is a conversation."""
        self._attempts = DecayingSum(MEMORY_SECONDS, self._clock)

    @property
    def may_draft(self) -> bool:
        return self._load() < (BUSY if self.penalty else FULL)

    async def ask_to_transcribe(self) -> float:
        """When the result is due. Under load it first waits, and most pauses prove false."""
        due = self._clock() + self.penalty
        self._attempts.add(1)
        if self.penalty and self._load() > BUSY:
            await asyncio.sleep(LONG_PAUSE_SECONDS)
        elif self._load() > CROWDED:
            await asyncio.sleep(SHORT_PAUSE_SECONDS)
        return due

    @property
    def penalty(self) -> float:
        """Seconds by which the call's work is put back."""
        excess = max(0, self._attempts.total - FREE_ATTEMPTS)
        return min(excess * PENALTY_PER_ATTEMPT_SECONDS, LONGEST_PENALTY_SECONDS)
