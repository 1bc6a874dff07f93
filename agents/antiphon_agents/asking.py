"""One request to a model, with a deadline and without its <think> blocks."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar

from .errors import ModelError
from .metrics import count_tokens, provider_errors
from .models.base import Model, ModelEvent, ModelRequest, TextDelta, Usage
from .runtime import current_runtime
from .thinking import ThinkingFilter

Send = Callable[[ModelRequest], Awaitable[list[ModelEvent]]]
Supervisor = Callable[[ModelRequest, Send], Awaitable[list[ModelEvent]]]

supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)
"""Makes the model calls of this task and those that it starts, whichever agent they are for."""


async def ask(model: Model, request: ModelRequest, seconds: float) -> AsyncGenerator[ModelEvent]:
    """`seconds` is the longest that the model may be silent."""

    async def send(request: ModelRequest) -> list[ModelEvent]:
        return [event async for event in _stream(model, request, seconds)]

    if supervise := supervisor.get():
        for event in await supervise(request, send):
            yield event
    else:
        async with aclosing(_stream(model, request, seconds)) as events:
            async for event in events:
                yield event


async def _stream(
    model: Model, request: ModelRequest, seconds: float
) -> AsyncGenerator[ModelEvent]:
    await current_runtime().load(model)
    thinking = ThinkingFilter()
    async with aclosing(model.stream(request)) as events:
        while True:
            try:
                with provider_errors.labels("language").count_exceptions():
                    async with asyncio.timeout(seconds):
                        event = await anext(events, None)
            except TimeoutError:
                raise ModelError(f"{model.name} was silent for {seconds:g} s.") from None
            if event is None:
                break
            if isinstance(event, Usage):
                count_tokens(model.name, event)
            for sorted_out in (
                thinking.feed(event.text) if isinstance(event, TextDelta) else [event]
            ):
                yield sorted_out
    for rest in thinking.flush():
        yield rest
