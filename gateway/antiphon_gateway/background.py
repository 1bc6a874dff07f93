"""Tasks that outlive whatever started them. One that fails disturbs no other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from antiphon_agents import StorageError

logger = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._finish)
        return task

    def repeat(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Now, and after every pause, whether it worked or not."""

        async def keep_at_it() -> None:
            while True:
                try:
                    await work()
                except StorageError as error:
                    logger.warning("%s", error)
                except Exception:
                    logger.exception("Background work failed")
                await asyncio.sleep(seconds)

        self.start(keep_at_it())

    async def stop(self, grace_seconds: float = 0) -> None:
        if self._tasks and grace_seconds:
            await asyncio.wait(self._tasks, timeout=grace_seconds)
        while running := list(self._tasks):
            for task in running:
                task.cancel()
            await asyncio.wait(running)

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            logger.error("Background work failed", exc_info=task.exception())
