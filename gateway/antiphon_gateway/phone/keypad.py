"""The caller's keys: grouped for the agent, or kept for a tool's eyes only."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress

from antiphon_agents import ToolError

KEYS = frozenset("0123456789*#ABCD")
PAUSE_SECONDS = 2.0
PRIVATE_PAUSE_SECONDS = 5.0
"""Longer, since people look up a card number as they type it."""
UNFINISHED_SECONDS = 15.0
"""After a secret that was cut short, keys that follow this soon are taken for its rest."""
TONE_SECONDS = 0.4
MOST_KEYS = 64


class Keypad:
    def __init__(self, on_press: Callable[[], None], on_group: Callable[[str], None]) -> None:
        self._on_press, self._on_group = on_press, on_group
        self._loop = asyncio.get_running_loop()
        self._typed, self._has_changed = "", asyncio.Event()
        self._pause: asyncio.TimerHandle | None = None
        self._is_collecting = self._is_closed = False
        self._run_over_seconds = 0.0
        self._private_at = -math.inf

    @property
    def is_private(self) -> bool:
        """The audio may hold the keys' tones, so no model should hear it."""
        return self._is_collecting or self._loop.time() < self._private_at + TONE_SECONDS

    def press(self, key: str) -> None:
        if key not in KEYS or self._is_closed:
            return
        is_left_over = self._loop.time() < self._private_at + self._run_over_seconds
        if is_left_over and key == "#" and not self._typed:  # it ends the last secret, not the next
            self._run_over_seconds = 0
        elif self._is_collecting:
            self._typed += key
            self._has_changed.set()
        elif is_left_over:  # of a secret that was longer than the tool asked for
            self._private_at = self._loop.time()
        else:
            self._typed += key
            self._on_press()
            self._stop_timing()
            if key == "#" or len(self._typed) >= MOST_KEYS:
                self._pass_on()
            else:
                self._pause = self._loop.call_later(PAUSE_SECONDS, self._pass_on)

    async def collect(self, count: int | None, seconds: float) -> str:
        """Keys that were typed ahead, and have not gone to the agent, count too."""
        if self._is_collecting:
            raise ToolError("Another tool is waiting for the caller's digits.")
        self._stop_timing()
        self._is_collecting, count = True, count or MOST_KEYS
        try:
            with suppress(TimeoutError):
                while not (self._is_closed or "#" in self._typed or len(self._typed) >= count):
                    self._has_changed.clear()
                    patience = PRIVATE_PAUSE_SECONDS if self._typed else seconds
                    async with asyncio.timeout(patience):
                        await self._has_changed.wait()
            if self._is_closed:
                raise ToolError("The caller has hung up.")
            return self._typed.partition("#")[0][:count]
        finally:
            window = PAUSE_SECONDS if len(self._typed) >= count else UNFINISHED_SECONDS
            self._private_at = self._loop.time()
            self._run_over_seconds = 0 if "#" in self._typed else window
            self._typed, self._is_collecting = "", False

    def close(self) -> None:
        self._is_closed = True
        self._stop_timing()
        self._has_changed.set()

    def _pass_on(self) -> None:
        typed, self._typed = self._typed, ""
        self._on_group(typed)

    def _stop_timing(self) -> None:
        if self._pause:
            self._pause.cancel()
