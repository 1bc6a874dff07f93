"""Calling the operator's code so that, whatever it raises, only that piece of work fails."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

from .thread_pool import DaemonThreadPool

_pool = DaemonThreadPool(most_threads=1000)
_in_operator_code = ContextVar("in_operator_code", default=False)


class AbortedError(Exception):
    """In place of an exception, such as SystemExit, that would end more than its own work."""


@contextmanager
def contained() -> Iterator[None]:
    """Lets only ordinary exceptions out. Around an `await` it would hide a real cancellation."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise  # no future can carry a StopIteration
        raise AbortedError(repr(error)) from error


async def call_anything(function: Callable[..., Any], *arguments: Any) -> Any:
    """A plain function runs on a thread, so that it cannot block the event loop.

    The work has a task of its own, which tells its CancelledError from a cancellation of ours, and
    lets us leave it behind if it will not stop.
    """
    loop, context = asyncio.get_running_loop(), copy_context()
    if not isinstance(factory := loop.get_task_factory(), _TaskFactory):
        loop.set_task_factory(_TaskFactory(factory))
    context.run(_in_operator_code.set, True)
    task = context.run(loop.create_task, _call(function, *arguments))
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
    with contained():
        return task.result()


async def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    value = await asyncio.get_running_loop().run_in_executor(
        _pool, copy_context().run, contained()(function), *arguments
    )
    return await value if inspect.isawaitable(value) else value


class _TaskFactory:
    """asyncio stops the loop when any task exits, even one that a tool started with `gather`."""

    def __init__(self, inner: Callable[..., Any] | None) -> None:
        self._inner = inner or (lambda loop, work, **more: asyncio.Task(work, loop=loop, **more))

    def __call__(self, loop: asyncio.AbstractEventLoop, work: Any, /, **options: Any) -> Any:
        if not (_in_operator_code.get() and inspect.iscoroutine(work)):
            return self._inner(loop, work, **options)
        task = self._inner(loop, _without_exit(work), **options)
        task.add_done_callback(lambda _: work.close())  # if it was cancelled before it began
        return task


async def _without_exit(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise AbortedError(repr(error)) from error
