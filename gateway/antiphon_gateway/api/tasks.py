"""Tasks over HTTP, and the agents that take them."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field
from pydantic_core import to_json

from antiphon_agents import Agent, StorageError, Task

from ..bodies import limited, read_json
from ..errors import ApiError, Json, as_api_error, validate
from ..gateway import Gateway
from .event_stream import EventStream
from .remote import RemoteAgents
from .worker_registry import WorkerRegistry

STATUSES = {"invalid_input": 400, "task_failed": 500, "storage_failed": 503, "task_timeout": 504}


class TaskRequest(BaseModel, extra="forbid"):
    type: str = Field(min_length=1, max_length=256)
    description: str = ""
    inputs: Json = {}
    agents: list[str] = Field([], max_length=100)
    stream: bool = False
    timeout: float = Field(300, gt=0, le=3600)


def task_routes(gateway: Gateway) -> APIRouter:
    router, registry = APIRouter(prefix="/api/v1"), WorkerRegistry(gateway.agents.values())

    @router.post("/tasks")
    async def run_task(request: Request) -> Response:
        await gateway.auth.require(request, "tasks")
        given = read_json(request, await limited(request, is_upload=True).body())
        asked = validate(TaskRequest, {k: v for k, v in given.items() if v is not None})
        await gateway.ready()
        gateway.runtime.activate()
        task = Task(asked.type, asked.description, asked.inputs)
        worker = registry.choose(task.type, asked.agents)
        identity = {"id": task.id, "agent": worker.name}
        events = worker.work_on(task, asked.timeout)
        if asked.stream or "text/event-stream" in request.headers.get("accept", ""):
            return EventStream(events, identity)
        *_, last = [event async for event in events]
        if error := last.get("error"):
            raise ApiError(error["code"], error["message"], status=STATUSES.get(error["code"], 502))
        outcome = identity | last | {"type": task.type, "status": "completed"}
        return Response(to_json(outcome), media_type="application/json")

    @router.get("/agents")
    async def list_agents(request: Request) -> Json:
        await gateway.auth.require(request)
        described = [
            {key: getattr(worker, key) for key in ("name", "description", "capabilities")}
            | {"remote": worker.is_remote}
            | _for_callers(gateway.agents.get(worker.name))
            for worker in registry.workers
        ]
        return {"data": described}

    @router.websocket("/agents/connect")
    async def connect_agents(socket: WebSocket) -> None:
        await socket.accept()
        remote = RemoteAgents(socket, gateway.settings.max_json_depth)
        with suppress(WebSocketDisconnect):
            try:
                await gateway.auth.require(socket, "tasks")
                await remote.serve(registry)
            except (ApiError, StorageError) as error:
                if await remote.send({"type": "error", "error": as_api_error(error).body}):
                    await socket.close(1008)

    return router


def _for_callers(agent: Agent | None) -> Json:
    origins = agent.public.origins if agent and agent.public else None
    return {"consults": agent.consults if agent else [], "publicOrigins": origins}
