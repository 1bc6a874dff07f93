"""Agents that connect to a gateway and take its tasks."""

import asyncio
import json
import logging
import re
from collections.abc import Iterable, Mapping
from contextlib import aclosing, suppress

import websockets
from pydantic_core import to_json
from websockets.asyncio.client import ClientConnection, connect

from ..agent import Agent
from ..errors import ConfigError, first_line
from .performing import Task, capabilities, perform
from .wire import Json

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
LARGEST_MESSAGE_BYTES = 32 * 2**20


async def take_tasks(agents: Agent | Iterable[Agent], url: str, api_key: str) -> None:
    """Work for the gateway at `url` until cancelled, reconnecting whenever it is lost."""
    by_name = {agent.name: agent for agent in ([agents] if isinstance(agents, Agent) else agents)}
    address = re.sub("^http", "ws", url.rstrip("/")) + "/api/v1/agents/connect"
    headers = {"Authorization": f"Bearer {api_key}"}
    while True:
        try:
            async with connect(
                address, additional_headers=headers, max_size=LARGEST_MESSAGE_BYTES
            ) as socket:
                await _work(socket, by_name)
        except websockets.InvalidURI:
            raise ConfigError(f"{url!r} should be an address like http://127.0.0.1:8000.") from None
        except websockets.InvalidStatus as error:
            if error.response.status_code < 500:
                raise ConfigError(f"{url} is not an Antiphon gateway: {error}.") from None
            logger.warning("The gateway is not ready: %s", error)
        except (OSError, websockets.WebSocketException) as error:
            logger.warning("No connection to the gateway: %s", first_line(error))
        await asyncio.sleep(RETRY_SECONDS)


async def _work(socket: ClientConnection, agents: Mapping[str, Agent]) -> None:
    offers = [
        {"name": name, "description": agent.description, "capabilities": capabilities(agent)}
        for name, agent in agents.items()
    ]
    with suppress(websockets.ConnectionClosed):  # a refusal may be waiting to be read
        await socket.send(json.dumps({"type": "register", "agents": offers}))
    running: dict[str, asyncio.Task[None]] = {}
    try:
        async for text in socket:
            match json.loads(text):
                case {"type": "registered"}:
                    logger.info("Taking tasks for %s", ", ".join(agents))
                case {"type": "error", "error": {"message": message}}:
                    raise ConfigError(f"The gateway refused: {message}")
                case {"type": "task", "agent": name, "task": fields}:
                    running = {key: task for key, task in running.items() if not task.done()}
                    running[fields["id"]] = asyncio.create_task(_do(socket, agents[name], fields))
                case {"type": "cancel", "id": task_id} if task_id in running:
                    running[task_id].cancel()
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


async def _do(socket: ClientConnection, agent: Agent, fields: Json) -> None:
    task = Task(fields["type"], fields["description"], fields["inputs"], fields["id"])
    with suppress(websockets.ConnectionClosed):
        async with aclosing(perform(agent, task)) as events:
            async for event in events:
                await socket.send(to_json({"id": task.id, "event": event}), text=True)
