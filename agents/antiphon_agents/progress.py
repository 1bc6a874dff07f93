"""How long a caller waits for a model that keeps sending, but nothing that can be heard."""

import asyncio
import math
from collections.abc import Callable

from .messages import ToolCall, has_letters
from .models.base import CallDelta, ModelEvent, TextDelta

REASONING_TIMEOUTS = 6
"""An agent that was told to reason may do so for this many times its timeout."""
CALLING_TIMEOUTS = 12
"""The same, for tool calls that are still being written."""
RECHECK_SECONDS = 0.5
"""The whole text is read for each check, so its outcome stands for this long."""


class ProgressDeadline:
    def __init__(
        self, seconds: float, spoken_form: Callable[[str], str], *, reasoning: bool
    ) -> None:
        """`spoken_form` gives what a voice would say of a text."""
        self._now, self._spoken_form = asyncio.get_running_loop().time, spoken_form
        self._patience = seconds * (REASONING_TIMEOUTS if reasoning else 1)
        self._longest_calling = seconds * CALLING_TIMEOUTS
        self._text, self._spoken_length = "", 0
        self._is_speaking, self._next_check = False, -math.inf
        self._spoke_at = self._now()
        self.at = self._spoke_at + self._patience

    def note(self, event: ModelEvent) -> None:
        now = self._now()
        if isinstance(event, TextDelta):
            self._text += event.text
            if has_letters(event.text) and self._says_more(now):
                self._spoke_at, self.at = now, now + self._patience
        elif isinstance(event, ToolCall | CallDelta):
            self.at = min(now + self._patience, self._spoke_at + self._longest_calling)

    def _says_more(self, now: float) -> bool:
        if now >= self._next_check:
            length = len(self._spoken_form(self._text))
            self._is_speaking = length > self._spoken_length
            self._spoken_length = max(length, self._spoken_length)
            self._next_check = now + RECHECK_SECONDS
        return self._is_speaking
