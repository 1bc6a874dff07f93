"""Live and past calls, with their transcripts and recordings."""

import math
from collections.abc import Sequence
from typing import Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from antiphon_agents import Message
from antiphon_agents.tasks.wire import camel_keys, message_json

from ..calls.log import IS_LIVE
from ..calls.record import CallRecord
from ..errors import ApiError, Json, validate
from ..gateway import Gateway
from ..realtime.shapes import Id
from ..tables import calls
from .paging import PageQuery


class CallQuery(PageQuery):
    status: Literal["live", "ended"] | None = None
    agent: Id | None = None
    thread_id: Id | None = Field(None, alias="sessionId")


def call_routes(gateway: Gateway) -> APIRouter:
    async def admit(request: Request) -> None:
        await gateway.auth.require(request, "history")
        await gateway.ready()

    router = APIRouter(prefix="/api/v1/calls", dependencies=[Depends(admit)])
    log, latest = gateway.call_log, gateway.call_registry.latest

    async def find(call_id: str) -> CallRecord:
        if not (record := await log.find(call_id)):
            raise ApiError("call_id_not_found", f"There is no call {call_id[:80]!r}.", status=404)
        return record

    async def end_of(call: CallRecord) -> float:
        """A lost call's last words came after its last sign of life, and before the next call."""
        if call.outcome != "lost":
            return call.seen_at if call.outcome else math.inf
        end = call.seen_at + gateway.settings.takeover_seconds
        is_next = calls.c.created_at.between(call.seen_at, end) & (calls.c.id != call.id)
        later = await log.page(100, None, is_next, thread_id=call.thread_id)
        return min([end, *(each.created_at for each in later)])

    @router.get("")
    async def list_calls(request: Request) -> Json:
        query = validate(CallQuery, dict(request.query_params))
        where = {"live": [IS_LIVE], "ended": [~IS_LIVE], None: []}[query.status]
        filters = query.model_dump(include={"agent", "thread_id"}, exclude_none=True)
        return query.page(
            [each.describe() for each in await log.page(*query.window, *where, **filters)]
        )

    @router.get("/{call_id}")
    async def read(call_id: str) -> Json:
        record = await find(call_id)
        agent = gateway.agents.get(record.agent)
        threads = gateway.runtime.threads_in(agent.store if agent else None)
        messages = (await threads.open(record.thread_id)).messages
        during = _between(record.created_at, await end_of(record), messages)
        said = [message_json(message, with_media=False) for message in during]
        turns = [
            camel_keys(turn) | {"totalMs": sum(turn["stages_ms"].values())}
            for turn in latest(record).turns
        ]
        return record.describe() | {"transcript": said, "turns": turns}

    @router.get("/{call_id}/recording")
    async def play(call_id: str) -> Response:
        if not (record := await find(call_id)).is_recorded:
            raise ApiError("recording_not_found", "This call has no recording.", status=404)
        return StreamingResponse(log.recording(record.id), media_type="audio/ogg")

    @router.delete("/{call_id}/recording")
    async def delete_recording(call_id: str) -> Json:
        record = await find(call_id)
        await log.delete_recordings(calls.c.id == record.id)
        return {"id": record.id, "deleted": True}

    return router


def _between(start: float, end: float, messages: Sequence[Message]) -> list[Message]:
    """A tool's result goes with its call, even if it came after the hang-up."""
    inside = {m.id for m in messages if start <= m.created_at <= end}
    asked = {m.tool_call.id for m in messages if m.tool_call and m.id in inside}
    return [
        m for m in messages if (m.tool_result.call_id in asked if m.tool_result else m.id in inside)
    ]
