"""How much a far end has played, going by the marks that it sends back."""

import asyncio
import itertools
from collections.abc import Callable
from dataclasses import dataclass

EVERY_SECONDS = 0.1
PATIENCE_SECONDS = 4


@dataclass(frozen=True)
class _Mark:
    seconds: float
    """Of audio since the mark before."""
    given_up_at: float


class Marks:
    def __init__(self, send: Callable[[str], None]) -> None:
        self.is_supported = True
        self._send, self._clock = send, asyncio.get_running_loop().time
        self._names, self._pending = itertools.count(1), dict[int, _Mark]()
        self._unmarked_seconds, self._has_answered = 0.0, False

    def unconfirmed_seconds(self) -> float:
        for name, mark in list(self._pending.items()):
            if mark.given_up_at <= self._clock():
                del self._pending[name]
                self.is_supported = self._has_answered
        return sum(mark.seconds for mark in self._pending.values()) if self.is_supported else 0

    def note_sent(self, seconds: float) -> None:
        self._unmarked_seconds += seconds
        if round(self._unmarked_seconds, 3) >= EVERY_SECONDS:
            self.mark()

    def mark(self) -> None:
        if self._unmarked_seconds and self.is_supported:
            name = next(self._names)
            self._pending[name] = _Mark(self._unmarked_seconds, self._clock() + PATIENCE_SECONDS)
            self._send(str(name))
        self._unmarked_seconds = 0

    def confirm(self, name: int) -> None:
        """It vouches for the earlier ones too."""
        self._has_answered = self.is_supported = True
        self._pending = {each: mark for each, mark in self._pending.items() if each > name}

    def clear(self) -> None:
        """Their audio is gone. They may still come back, and then mean nothing."""
        self._pending.clear()
        self._unmarked_seconds = 0
