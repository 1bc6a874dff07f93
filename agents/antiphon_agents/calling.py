"""Calling a user's function, whether or not it is async."""

import inspect
from collections.abc import Callable
from typing import Any

import anyio.to_thread


async def call_anything(function: Callable[..., Any], *arguments: Any) -> Any:
    """A plain function runs on a thread, so that it cannot block the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    value = await anyio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)
    return await value if inspect.isawaitable(value) else value
