"""Telling apart the <think> blocks that some models write into their text."""

from .models.base import Reasoning, TextDelta

OPEN, CLOSE = "<think>", "</think>"


class ThinkingFilter:
    """Works on a stream, in which a tag may arrive in pieces."""

    def __init__(self) -> None:
        self._held = ""
        self._is_thinking = False

    def feed(self, text: str) -> list[TextDelta | Reasoning]:
        self._held += text
        events = []
        while True:
            tag = CLOSE if self._is_thinking else OPEN
            before, found, self._held = self._held.partition(tag)
            if not found:
                partial = max(size for size in range(len(tag)) if before.endswith(tag[:size]))
                before, self._held = before[: len(before) - partial], tag[:partial]
            events += self._as_events(before)
            if not found:
                return events
            self._is_thinking = not self._is_thinking

    def flush(self) -> list[TextDelta | Reasoning]:
        return self._as_events(self._held)

    def _as_events(self, text: str) -> list[TextDelta | Reasoning]:
        return [Reasoning(text) if self._is_thinking else TextDelta(text)] if text else []
