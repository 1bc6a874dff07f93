"""Requests that another Antiphon makes for a live call, which must not wait as files do."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from antiphon_pipeline.speech.base import DUE_HEADER

from ..errors import validate
from ..realtime.call import until_one_ends

T = TypeVar("T")

EARLIEST_SECONDS = -5
"""Our own calls ask for no earlier time, so no client can get ahead of them all."""


class _Headers(BaseModel):
    seconds: Annotated[float | None, Field(alias=DUE_HEADER, allow_inf_nan=False)]


def due_time(request: Request) -> float | None:
    """On the event loop's clock, if the request names one."""
    seconds = validate(_Headers, {DUE_HEADER: request.headers.get(DUE_HEADER)}).seconds
    now = asyncio.get_running_loop().time()
    return None if seconds is None else now + min(max(seconds, EARLIEST_SECONDS), 60)


async def while_wanted(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Most early transcriptions go stale, and the client then hangs up. Read its body first."""
    task = asyncio.create_task(work)
    try:
        await until_one_ends(asyncio.wait([task]), _until_gone(request))
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
