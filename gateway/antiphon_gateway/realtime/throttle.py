"""How fast one call may send events and audio."""

from ..errors import ApiError
from ..limits import Limits, too_fast
from ..rates import Allowance

BURST_SECONDS = 10
CHARACTERS_PER_EVENT = 2**16
"""A large event counts as several."""
SHORTEST_CHUNK_SECONDS = 0.002
FASTEST_CLOCK = 1.01
MOST_REFUSALS = 200


class Throttle:
    """Its methods raise ApiError. A chunk of audio counts by its length, and not as an event."""

    def __init__(self, limits: Limits) -> None:
        self._rate, self._lead = limits.max_events_per_second, limits.max_audio_lead_seconds
        self._events = Allowance(self._rate, self._rate * BURST_SECONDS)
        self._audio = Allowance(FASTEST_CLOCK, self._lead)
        self._refusals = Allowance(1, MOST_REFUSALS)
        self.is_ignored = False
        """The client goes on and on, so the call should end."""

    def take_event(self, characters: int) -> None:
        if not self._events.take():
            raise self._refuse("max_events_per_second", f"{self._rate:g} events a second")
        self._events.amend(characters / CHARACTERS_PER_EVENT)

    def take_audio(self, seconds: float) -> None:
        if not self._audio.take(max(seconds, SHORTEST_CHUNK_SECONDS)):
            lead = f"audio {self._lead:g} s ahead of real time"
            raise self._refuse("max_audio_lead_seconds", lead)

    def excuse_event(self, audio_bytes: int) -> None:
        self._events.amend(-1 - audio_bytes * 4 / 3 / CHARACTERS_PER_EVENT)

    def _refuse(self, limit: str, most: str) -> ApiError:
        self.is_ignored |= not self._refusals.take()
        return too_fast(limit, f"A call may send at most {most}. This was dropped.")
