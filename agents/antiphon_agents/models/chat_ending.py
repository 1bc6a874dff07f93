"""Whether a Chat Completions stream came to its end, or broke off."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ..errors import ModelError
from .base import TransientModelError

DONE = re.compile(rb"[\r\n]data: ?\[DONE\]")
LIMIT_REASONS = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
PASSING_FAULT = re.compile(r"error|insufficient|abort|cancel|time_?out|malformed")
WITHHELD = re.compile(r"filter|safety|sensitive|recitation|prohibited|block|guardrail|refusal")
"""Servers have many names for a proper end, so only those for a failure are listed."""


class StreamEnding:
    """Servers mark the end with a finish reason, a last chunk of usage alone, or only [DONE]."""

    def __init__(self, model_name: str) -> None:
        self._model_name, self._reason = model_name, ""
        self._has_chunks = self._ends_in_usage = self._is_done = False

    @property
    def hit_limit(self) -> bool:
        return self._reason in LIMIT_REASONS

    def watch(self, response: Any) -> None:
        """The SDK keeps [DONE] to itself, so it is looked for in the bytes that the SDK reads."""
        read = response.aiter_bytes

        async def watched() -> AsyncGenerator[bytes]:
            tail = b""
            async with aclosing(read()) as pieces:
                async for piece in pieces:
                    tail = tail[-len(DONE.pattern) :] + piece
                    self._is_done |= bool(DONE.search(tail))
                    yield piece

        response.aiter_bytes = watched

    def note(self, chunk: Any) -> None:
        self._has_chunks, self._ends_in_usage = True, bool(chunk.usage and not chunk.choices)
        for choice in chunk.choices or ():
            self._reason = str(choice.finish_reason or self._reason).lower()
            if PASSING_FAULT.search(self._reason):
                raise TransientModelError(f"{self._broke_off}: {self._reason}.")
            if WITHHELD.search(self._reason):
                raise ModelError(f"{self._broke_off}: {self._reason}.")

    def check(self) -> None:
        if not self._has_chunks:
            raise ModelError(f"{self._model_name} did not answer with a Chat Completions stream.")
        if not (self._reason or self._ends_in_usage or self._is_done):
            raise TransientModelError(f"{self._broke_off}.")

    @property
    def _broke_off(self) -> str:
        return f"The answer from {self._model_name} broke off"
