"""One request to a model, with a deadline and retries, and without its <think> blocks."""

import asyncio
import math
import random
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import partial

from .errors import ModelError
from .metering import UsageMeter
from .metrics import count_tokens, provider_errors
from .models.base import (
    CallDelta,
    Model,
    ModelEvent,
    ModelRequest,
    TextDelta,
    TransientModelError,
    Usage,
)
from .progress import ProgressDeadline
from .runtime import current_runtime
from .thinking import ThinkingFilter

RETRIES = 2
FIRST_RETRY_SECONDS = 0.25

Send = Callable[[ModelRequest], Awaitable[list[ModelEvent]]]
Supervisor = Callable[[ModelRequest, Send, UsageMeter], Awaitable[list[ModelEvent]]]

supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)
"""Makes the model calls of this task and those that it starts, whichever agent they are for."""


async def ask(
    model: Model,
    request: ModelRequest,
    seconds: float,
    meter: UsageMeter | None = None,
    retries: int = RETRIES,
    spoken_form: Callable[[str], str] | None = None,
) -> AsyncGenerator[ModelEvent]:
    """`seconds` is the longest that the model may be silent. The last event is the usage.

    With `spoken_form`, a caller is waiting, to whom all that a voice would not say is silence.
    """
    meter = meter or UsageMeter()
    stream = partial(_stream, model, seconds, meter, retries, spoken_form)

    async def send(request: ModelRequest) -> list[ModelEvent]:
        return [event async for event in stream(request)]

    if supervise := supervisor.get():
        for event in await supervise(request, send, meter):
            if isinstance(event, Usage) and not meter.usage.tokens:  # answered from a record
                meter.note_received(event)
            yield event
    else:
        async with aclosing(stream(request)) as events:
            async for event in events:
                yield event


async def _stream(
    model: Model,
    seconds: float,
    meter: UsageMeter,
    retries: int,
    spoken_form: Callable[[str], str] | None,
    request: ModelRequest,
) -> AsyncGenerator[ModelEvent]:
    await current_runtime().load(model)
    thinking = ThinkingFilter()
    progress = None
    if spoken_form:
        progress = ProgressDeadline(seconds, spoken_form, reasoning=request.reasoning)
    meter.note_sent(request)
    try:
        async with aclosing(_retried(model, request, seconds, retries, progress)) as events:
            async for event in events:
                meter.note_received(event)
                for each in thinking.feed(event.text) if isinstance(event, TextDelta) else [event]:
                    if progress:
                        progress.note(each)
                    if not isinstance(each, Usage | CallDelta):
                        yield each
    except TimeoutError:
        how = ", or went on too long with nothing to say" if progress else ""
        raise ModelError(f"{model.name} was silent for {seconds:g} s{how}.") from None
    except Exception:
        meter.note_failure()
        raise
    finally:
        count_tokens(model.name, meter.usage)
    for rest in thinking.flush():
        yield rest
    yield meter.usage


async def _retried(
    model: Model,
    request: ModelRequest,
    seconds: float,
    retries: int,
    progress: ProgressDeadline | None,
) -> AsyncGenerator[ModelEvent]:
    """A busy model is asked again while it has given nothing, and the waits count as silence."""
    now = asyncio.get_running_loop().time
    deadline = now() + seconds
    for attempt in range(retries + 1):
        has_begun = False
        try:
            async with aclosing(model.stream(request)) as events:
                while event := await _next_event(events, deadline, progress):
                    has_begun |= not isinstance(event, Usage | CallDelta) and event != TextDelta("")
                    yield event
                    deadline = now() + seconds
            return
        except TransientModelError as error:
            backoff = FIRST_RETRY_SECONDS * 2**attempt * random.uniform(0.75, 1)
            wait = error.retry_after if error.retry_after and error.retry_after > 0 else backoff
            if has_begun or attempt == retries or now() + wait >= deadline:
                raise
            await asyncio.sleep(wait)


async def _next_event(
    events: AsyncGenerator[ModelEvent], deadline: float, progress: ProgressDeadline | None
) -> ModelEvent | None:
    with provider_errors.labels("language").count_exceptions():
        async with asyncio.timeout_at(min(deadline, progress.at if progress else math.inf)):
            return await anext(events, None)
