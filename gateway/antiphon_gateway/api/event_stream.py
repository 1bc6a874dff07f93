"""Server-sent events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from antiphon_pipeline.tasks import Tasks

from ..errors import Json

KEEPALIVE_SECONDS = 15
HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class EventStream(StreamingResponse):
    """When the client leaves, the events' source is cancelled once and may then clean up.

    Starlette's own cancellation repeats at every await, so nothing could be saved.
    """

    def __init__(self, events: AsyncGenerator[Json], common_fields: Json) -> None:
        super().__init__((), headers=HEADERS, media_type="text/event-stream")
        self._events, self._common_fields = events, common_fields

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, more: bool = True) -> None:
            with suppress(OSError):
                await send({"type": "http.response.body", "body": body, "more_body": more})

        async def relay() -> None:
            async with aclosing(self._events) as events:
                async for event in events:
                    data = to_json(self._common_fields | event)
                    await write(b"event: %b\ndata: %b\n\n" % (event["type"].encode(), data))

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        tasks = Tasks()
        async with tasks.running():
            ends = [
                tasks.create_task(relay()),
                tasks.create_task(self.listen_for_disconnect(receive)),
            ]
            while not any(task.done() for task in ends):
                await write(b":\n\n")
                await asyncio.wait(ends, timeout=KEEPALIVE_SECONDS, return_when="FIRST_COMPLETED")
        await write(b"", more=False)
