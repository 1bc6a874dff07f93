"""Leaving out the <think> blocks that some models write into their text."""

OPEN, CLOSE = "<think>", "</think>"


class ThinkingFilter:
    """Works on a stream, in which a tag may arrive in pieces."""

    def __init__(self) -> None:
        self._held = ""
        self._is_thinking = False

    def feed(self, text: str) -> str:
        self._held += text
        shown = ""
        while True:
            tag = CLOSE if self._is_thinking else OPEN
            before, found, self._held = self._held.partition(tag)
            if not found:
                partial = max(size for size in range(len(tag)) if before.endswith(tag[:size]))
                before, self._held = before[: len(before) - partial], tag[:partial]
            shown += "" if self._is_thinking else before
            if not found:
                return shown
            self._is_thinking = not self._is_thinking

    def flush(self) -> str:
        return "" if self._is_thinking else self._held
