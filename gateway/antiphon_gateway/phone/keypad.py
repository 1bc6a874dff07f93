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
SHORTEST_SECRET = 3
"""In digits, as on the back of a card. Fewer are taken for a choice from a menu."""
RECHECK_SECONDS = 0.1
HIDDEN = "{count} digits, hidden from you. A tool that has the caller type digits will get them."


class Keypad:
    def __init__(
        self,
        on_press: Callable[[], None],
        on_group: Callable[[str], None],
        takes_secrets: Callable[[], bool] = lambda: False,
        tool_may_ask: Callable[[], bool] = lambda: False,
    ) -> None:
        """`takes_secrets`: the agent has a tool that collects. `tool_may_ask`: at any moment."""
        self._on_press, self._on_group = on_press, on_group
        self._takes_secrets, self._tool_may_ask = takes_secrets, tool_may_ask
        self._loop = asyncio.get_running_loop()
        self._typed, self._has_changed = "", asyncio.Event()
        self._hidden = ""
        """The last group, if the agent was told only its length."""
        self._pause: asyncio.TimerHandle | None = None
        self._is_collecting = self._is_closed = self._has_collected = self._owes_press = False
        self._run_over_seconds = 0.0
        self._private_at = self._pressed_at = -math.inf

    @property
    def is_private(self) -> bool:
        """The audio may hold the keys' tones, so no model should hear it."""
        now = self._loop.time()
        if self._is_collecting or now < self._private_at + TONE_SECONDS:
            return True
        return now < self._pressed_at + TONE_SECONDS and self._is_guarded

    @property
    def _is_guarded(self) -> bool:
        return self._has_collected or self._takes_secrets()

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
            now = self._loop.time()
            goes_on = "#" not in self._hidden and now < self._pressed_at + PRIVATE_PAUSE_SECONDS
            self._typed = (self._typed or self._hidden * goes_on)[:MOST_KEYS] + key
            self._hidden, self._pressed_at, self._owes_press = "", now, True
            self._pass_on_when_due()

    async def collect(self, count: int | None, seconds: float) -> str:
        """Keys that were typed ahead, and that the agent has not seen, count too."""
        if self._is_collecting:
            raise ToolError("Another tool is waiting for the caller's digits.")
        self._stop_timing()
        is_recent = self._loop.time() < self._pressed_at + UNFINISHED_SECONDS
        self._typed, self._hidden = (self._typed or self._hidden * is_recent).lstrip("#"), ""
        self._is_collecting = self._has_collected = True
        count = count or MOST_KEYS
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

    def _pass_on_when_due(self) -> None:
        """Keys wait for a tool that may want them. To interrupt would keep it from starting."""
        self._stop_timing()
        wait = RECHECK_SECONDS
        if not self._tool_may_ask():
            if self._owes_press:
                self._owes_press = False
                self._on_press()
            wait = self._pressed_at + PAUSE_SECONDS - self._loop.time()
            if wait < RECHECK_SECONDS or "#" in self._typed or len(self._typed) >= MOST_KEYS:
                self._pass_on()
                return
        self._pause = self._loop.call_later(wait, self._pass_on_when_due)

    def _pass_on(self) -> None:
        group, self._typed = self._typed, ""
        if (count := sum(map(str.isdigit, group))) >= SHORTEST_SECRET and self._is_guarded:
            self._hidden, group = group, HIDDEN.format(count=count)
        self._on_group(group)

    def _stop_timing(self) -> None:
        if self._pause:
            self._pause.cancel()
