"""A task group whose tasks end when its owner does."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Tasks:
    """Like asyncio.TaskGroup, but leaving it cancels what still runs instead of waiting."""

    def __init__(self) -> None:
        self._live: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._is_closed = False
        self._context = contextvars.copy_context()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._context = contextvars.copy_context()  # whichever callback asks for a task later
        async with asyncio.TaskGroup() as group:
            watcher = group.create_task(self._raise_first_failure())
            try:
                yield
            finally:
                self._is_closed = True
                for task in (watcher, *self._live):
                    task.cancel()
                await asyncio.gather(*self._live, return_exceptions=True)

    def create_task(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Work that is asked for while the group shuts down is cancelled before it starts."""
        task = asyncio.create_task(work, context=self._context.copy())
        self._live.add(task)
        task.add_done_callback(self._finished)
        if self._is_closed:
            task.cancel()
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._live.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)

    async def _raise_first_failure(self) -> None:
        await self._failure
