"""The gateway's end of a connection from agents in another process."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Literal

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field
from pydantic_core import to_json

from antiphon_agents import Task
from antiphon_agents.tasks.wire import failure

from ..errors import Json, read_object, validate
from .worker_registry import Worker, WorkerRegistry

MOST_WAITING_EVENTS = 10_000


class Offer(BaseModel):
    name: str = Field(min_length=1, max_length=256)
    description: str = ""
    capabilities: list[str] = []


class Registration(BaseModel):
    type: Literal["register"]
    agents: list[Offer] = Field(min_length=1, max_length=1000)


class Problem(BaseModel):
    code: str
    message: str


class TaskProgress(BaseModel, extra="allow"):
    type: str = Field(pattern=r"^\w{1,64}$")


class Result(TaskProgress):
    outputs: Json


class TaskFailed(TaskProgress):
    error: Problem


class TaskReport(BaseModel):
    id: str
    event: Json


class RemoteAgents:
    def __init__(self, socket: WebSocket, max_depth: int) -> None:
        self._socket, self._max_depth = socket, max_depth
        self._tasks: dict[str, asyncio.Queue[Json | None]] = {}

    async def serve(self, registry: WorkerRegistry) -> None:
        """Raises ApiError at a message that makes no sense."""
        workers = [
            Worker(o.name, o.description, o.capabilities, partial(self._perform, o.name), True)
            for o in validate(Registration, await self._receive()).agents
        ]
        try:
            with registry.joined_by(workers):
                await self.send({"type": "registered"})
                while True:
                    self._pass_on(validate(TaskReport, await self._receive()))
        finally:
            for events in self._tasks.values():
                events.put_nowait(None)

    async def send(self, message: Json) -> bool:
        with suppress(WebSocketDisconnect, RuntimeError):  # the latter once it is closed
            await self._socket.send_text(to_json(message).decode())
            return True
        return False

    async def _receive(self) -> Json:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return read_object(message.get("text") or message.get("bytes") or "", self._max_depth)

    def _pass_on(self, report: TaskReport) -> None:
        shapes: dict[str, type[TaskProgress]] = {"result": Result, "error": TaskFailed}
        shape = shapes.get(str(report.event.get("type")), TaskProgress)
        validate(shape, report.event, "event")
        events = self._tasks.get(report.id)
        # A client that has stopped reading loses progress, but never the outcome.
        if events and (shape is not TaskProgress or events.qsize() < MOST_WAITING_EVENTS):
            events.put_nowait(report.event)

    async def _perform(self, name: str, task: Task) -> AsyncGenerator[Json]:
        events = self._tasks[task.id] = asyncio.Queue()
        is_over = False
        try:
            is_sent = await self.send({"type": "task", "agent": name, "task": asdict(task)})
            lost = failure("agent_disconnected", f"{name} disconnected before it had finished.")
            while not is_over:
                event = (await events.get() if is_sent else None) or lost
                is_over = event["type"] in ("result", "error")
                yield event
        finally:
            del self._tasks[task.id]
            if not is_over:
                await self.send({"type": "cancel", "id": task.id})
