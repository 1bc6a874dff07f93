"""A task, and how an agent in this process carries one out."""

import logging
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Annotated, Any

import pydantic
from pydantic_core import to_json, to_jsonable_python

from ..agent import Agent
from ..calling import call_anything
from ..errors import AntiphonError, InputError, ModelError, StorageError, describe_invalid
from ..events import Failure, Reply
from ..messages import Audio, Content, Image, new_id
from .wire import Json, camel_keys, conversation_state, event_json, failure

logger = logging.getLogger(__name__)

CHAT = "chat"
ERROR_CODES = {InputError: "invalid_input", ModelError: "model_failed"}

Url = Annotated[str, pydantic.Field(pattern=r"^(data:|https?://)")]
"""Never a path: whoever sends a task may not read this machine's files."""


@dataclass(frozen=True)
class Task:
    type: str
    description: str = ""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: new_id("task"))


class _Inputs(pydantic.BaseModel, extra="allow"):
    message: str = ""
    session_id: str | None = pydantic.Field(None, alias="sessionId")
    images: list[Url] = pydantic.Field([], max_length=16)
    audio: Url | None = None


def capabilities(agent: Agent) -> list[str]:
    return [*dict.fromkeys([*agent.handlers, *agent.capabilities])]


async def perform(agent: Agent, task: Task) -> AsyncGenerator[Json]:
    """Events as JSON, which end with a `result` or an `error`."""
    try:
        if handler := agent.handlers.get(task.type):
            yield {"type": "start", "agent": agent.name}
            value = await call_anything(handler, task)
            outputs = await call_anything(partial(to_jsonable_python, value, inf_nan_mode="null"))
            yield _result(agent.name, outputs if isinstance(outputs, dict) else {"result": outputs})
        else:
            async with aclosing(_converse(agent, task)) as events:
                async for event in events:
                    yield event
    except StorageError as error:
        logger.error("%s", error)  # it names the database, which is not the client's business
        yield failure("storage_failed", "The agent's storage is unavailable.")
    except AntiphonError as error:
        yield failure(ERROR_CODES.get(type(error), "task_failed"), str(error))
    except Exception:
        logger.exception("%s failed at a task of type %s", agent.name, task.type)
        yield failure("task_failed", f"{agent.name} failed; see the log.")


async def _converse(agent: Agent, task: Task) -> AsyncGenerator[Json]:
    """With no handler the model answers, and any other task is put to it in words."""
    try:
        inputs = _Inputs.model_validate(task.inputs)
    except pydantic.ValidationError as error:
        raise InputError(f"Invalid inputs: {describe_invalid(error)}.") from None
    content: list[Content] = [*map(Image, inputs.images), *map(Audio, filter(None, [inputs.audio]))]
    if task.type != CHAT:
        rest = to_json(inputs.model_extra).decode() if inputs.model_extra else ""
        lines = [f"Task: {task.type}", task.description, inputs.message, rest]
        content.insert(0, "\n".join(filter(None, lines)))
    elif inputs.message.strip():
        content.insert(0, inputs.message)
    if not content:
        raise InputError("A chat needs inputs.message.")
    thread = await agent.thread(
        new_id("thread") if inputs.session_id is None else inputs.session_id
    )
    async with aclosing(agent.stream(content, thread=thread)) as events:
        async for event in events:
            if isinstance(event, Failure):
                raise event.error
            if isinstance(event, Reply):
                yield _result(event.agent, _outputs(event))
            elif fields := event_json(event):
                yield fields


def _outputs(reply: Reply) -> Json:
    return {
        "response": reply.text,
        "value": to_jsonable_python(reply.value, inf_nan_mode="null"),
        "images": [image.source for image in reply.images],
        "usage": camel_keys(asdict(reply.usage)),
        "sessionId": reply.thread.id,
        "conversationState": conversation_state(reply.thread),
    }


def _result(agent_name: str, outputs: Json) -> Json:
    return {"type": "result", "agent": agent_name, "outputs": outputs}
