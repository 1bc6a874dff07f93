"""Telling a model that has stalled from one that is only waiting for its turn."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar

Restart = Callable[[float], None]

restart_timeout: ContextVar[Restart] = ContextVar("restart_timeout", default=lambda _: None)
"""Starts the enclosing `stall_timeout` anew, with so many seconds added."""


@asynccontextmanager
async def stall_timeout(seconds: float) -> AsyncIterator[None]:
    """Like asyncio.timeout, but the scheduler puts it off for work that it knows to be alive."""

    def restart(extra_seconds: float) -> None:
        if not timeout.expired():
            timeout.reschedule(clock() + seconds + extra_seconds)

    clock = asyncio.get_running_loop().time
    began, token = clock(), restart_timeout.set(restart)
    try:
        async with asyncio.timeout(seconds) as timeout:
            yield
    except TimeoutError:
        raise TimeoutError(f"the model gave nothing for {clock() - began:.0f} s.") from None
    finally:
        restart_timeout.reset(token)
