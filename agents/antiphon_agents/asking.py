"""One request to a model, with a deadline and without its <think> blocks."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from .errors import ModelError
from .models.base import Model, ModelEvent, ModelRequest, TextDelta
from .runtime import current_runtime
from .thinking import ThinkingFilter


async def ask(model: Model, request: ModelRequest, seconds: float) -> AsyncGenerator[ModelEvent]:
    """`seconds` is the longest that the model may be silent."""
    await current_runtime().load(model)
    thinking = ThinkingFilter()
    async with aclosing(model.stream(request)) as events:
        while True:
            try:
                async with asyncio.timeout(seconds):
                    event = await anext(events, None)
            except TimeoutError:
                raise ModelError(f"{model.name} was silent for {seconds:g} s.") from None
            if event is None:
                break
            for sorted_out in (
                thinking.feed(event.text) if isinstance(event, TextDelta) else [event]
            ):
                yield sorted_out
    for rest in thinking.flush():
        yield rest
