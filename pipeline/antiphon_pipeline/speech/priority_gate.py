"""Live turns come before files: a decode that has begun takes a core until it ends."""

import asyncio
import math

REPLY_SECONDS = 1.5
"""After a turn, for its reply to begin."""
LONGEST_WAIT_SECONDS = 10


class PriorityGate:
    def __init__(self) -> None:
        self._claimed_until = -math.inf

    def claim(self) -> None:
        """Again and again, while a caller is in a turn."""
        self._claimed_until = asyncio.get_running_loop().time() + REPLY_SECONDS

    async def wait_for_calls(self) -> None:
        clock = asyncio.get_running_loop().time
        latest = clock() + LONGEST_WAIT_SECONDS
        while (seconds := min(self._claimed_until, latest) - clock()) > 0:
            await asyncio.sleep(seconds)
