"""One request to a model, with a deadline and without its <think> blocks."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar

from .errors import ModelError
from .metering import UsageMeter
from .metrics import count_tokens, provider_errors
from .models.base import Model, ModelEvent, ModelRequest, TextDelta, Usage
from .runtime import current_runtime
from .thinking import ThinkingFilter

Send = Callable[[ModelRequest], Awaitable[list[ModelEvent]]]
Supervisor = Callable[[ModelRequest, Send], Awaitable[list[ModelEvent]]]

supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)
"""Makes the model calls of this task and those that it starts, whichever agent they are for."""


async def ask(
    model: Model, request: ModelRequest, seconds: float, meter: UsageMeter | None = None
) -> AsyncGenerator[ModelEvent]:
    """`seconds` is the longest that the model may be silent. The last event is the usage."""
    meter = meter or UsageMeter()

    async def send(request: ModelRequest) -> list[ModelEvent]:
        return [event async for event in _stream(model, request, seconds, meter)]

    if supervise := supervisor.get():
        for event in await supervise(request, send):
            if isinstance(event, Usage) and not meter.usage.tokens:  # answered from a record
                meter.note_received(event)
            yield event
    else:
        async with aclosing(_stream(model, request, seconds, meter)) as events:
            async for event in events:
                yield event


async def _stream(
    model: Model, request: ModelRequest, seconds: float, meter: UsageMeter
) -> AsyncGenerator[ModelEvent]:
    await current_runtime().load(model)
    thinking = ThinkingFilter()
    meter.note_sent(request)
    try:
        async with aclosing(model.stream(request)) as events:
            while event := await _next_event(events, seconds):
                meter.note_received(event)
                if isinstance(event, TextDelta):
                    for sorted_out in thinking.feed(event.text):
                        yield sorted_out
                elif not isinstance(event, Usage):
                    yield event
    except TimeoutError:
        raise ModelError(f"{model.name} was silent for {seconds:g} s.") from None
    except Exception:
        meter.note_failure()
        raise
    finally:
        count_tokens(model.name, meter.usage)
    for rest in thinking.flush():
        yield rest
    yield meter.usage


async def _next_event(events: AsyncGenerator[ModelEvent], seconds: float) -> ModelEvent | None:
    with provider_errors.labels("language").count_exceptions():
        async with asyncio.timeout(seconds):
            return await anext(events, None)
