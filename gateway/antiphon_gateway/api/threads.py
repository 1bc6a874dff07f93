"""Listing, reading and deleting stored threads."""

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response
from pydantic_core import to_json

from antiphon_agents.tasks.wire import camel_keys, message_json
from antiphon_agents.thread import is_thread_id

from ..errors import ApiError, Json, validate
from ..gateway import Gateway
from .paging import PageQuery


def thread_routes(gateway: Gateway) -> APIRouter:
    guard = Depends(gateway.auth.guard("history"))
    router = APIRouter(prefix="/api/v1/threads", dependencies=[guard])

    @router.get("")
    async def list_threads(request: Request) -> Json:
        query = validate(PageQuery, dict(request.query_params))
        return query.page([camel_keys(row) for row in await gateway.store.page(*query.window)])

    @router.get("/{thread_id:path}")
    async def read_thread(thread_id: str) -> Response:
        thread = await gateway.runtime.threads.find(thread_id)
        if not thread:
            raise _not_found(thread_id)
        messages, state = thread.messages, dict(thread.state)
        fields = {"id": thread.id, "state": state, "context": camel_keys(thread.context)}

        def encode() -> bytes:
            return to_json(
                fields | {"history": [message_json(m, with_media=True) for m in messages]}
            )

        return Response(await anyio.to_thread.run_sync(encode), media_type="application/json")

    @router.delete("/{thread_id:path}")
    async def delete_thread(thread_id: str) -> Json:
        await gateway.ready()
        if not (is_thread_id(thread_id) and await gateway.eraser.erase(thread_id)):
            raise _not_found(thread_id)
        return {"id": thread_id, "deleted": True}

    return router


def _not_found(thread_id: str) -> ApiError:
    return ApiError("thread_not_found", f"There is no thread {thread_id[:80]!r}.", status=404)
