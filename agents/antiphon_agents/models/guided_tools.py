"""Tools for a model that was never taught them.

It is asked two small questions, which tool and with what arguments, and each answer is held to a
schema while it is decoded.
"""

import json
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from ..messages import Message, ToolCall
from ..tools.confirmation import AWAITING
from .base import CallDelta, Model, ModelEvent, ModelRequest, TextDelta, ToolSpec

NO_TOOL = ToolSpec("small_talk", "Small talk, greetings, thanks and general knowledge.", {})
ARGUMENT_TOKENS = 150
CONTEXT_MESSAGES = 3


async def choose_call(model: Model, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
    """At most one call for each message of the user's, since small models go round in circles.

    Until then it yields usage, and a CallDelta for each token, to show that the model is at work.
    """
    tools = {spec.name: spec for spec in request.callable_tools}
    last_call = next((m.tool_call for m in reversed(request.messages[-2:]) if m.tool_call), None)
    if not tools or (last_call and last_call.name in tools and request.messages[-1].tool_result):
        return
    said = [m for m in request.messages if m.role != "system" and m.text][-CONTEXT_MESSAGES:]
    options = [*tools.values(), *([] if request.forces_tool else [NO_TOOL])]
    name = _Question(_which_tool(options, said), {"enum": [o.name for o in options]})
    async with aclosing(name.ask(model)) as events:
        async for event in events:
            yield event
    if spec := tools.get(name.answer.strip().strip('"')):
        arguments = _Question(_which_arguments(spec, said), spec.parameters)
        if spec.parameters.get("properties"):
            async with aclosing(arguments.ask(model)) as events:
                async for event in events:
                    yield event
        yield ToolCall("", spec.name, arguments.answer or "{}")


def without_tools(request: ModelRequest) -> ModelRequest:
    """A result becomes an exchange, since the model's chat template has no place for it.

    Given as a note beside the question, it is ignored: the model says that it has no access.
    """
    messages: list[Message] = []
    for message in _without_stock_answers(request.messages):
        if result := message.tool_result:
            told = f"Result: {result.output}\nTell me the result in a sentence."
            messages += [Message.of("assistant", "Let me check."), Message.of("user", told)]
        elif message.text:
            messages.append(message.with_text(message.text))
    return replace(request, messages=messages, tools=())


def _without_stock_answers(messages: Sequence[Message]) -> list[Message]:
    """Shown that a question got "I'll ask the panel", the model says so to every later one."""
    kept, stock = list[Message](), ""
    for message in messages:
        result = message.tool_result
        if result and result.say and result.output not in (result.say, AWAITING):
            stock = result.say
        elif stock and message.role == "assistant" and message.text == stock:
            asked = max(
                (i for i, each in enumerate(kept) if each.role == "user"), default=len(kept)
            )
            del kept[asked:]
            stock = ""
            continue
        kept.append(message)
    return kept


def _which_tool(options: Sequence[ToolSpec], said: Sequence[Message]) -> list[Message]:
    """Each description is an example too, since a small model copies more than it reads."""
    menu = "\n".join(f"{option.name}: {option.description}" for option in options)
    examples = [("Hi!", NO_TOOL.name)] if NO_TOOL in options else []
    examples += [(o.description or o.name, o.name) for o in options if o is not NO_TOOL]
    messages = [Message.of("system", f"Classify each message with one of these labels.\n{menu}")]
    for text, name in examples:
        messages += [Message.of("user", text), Message.of("assistant", json.dumps(name))]
    return messages + [message for message in said if message.role == "user"][-1:]


def _which_arguments(spec: ToolSpec, said: Sequence[Message]) -> list[Message]:
    task = f"Give the arguments for {spec.name} as JSON: {json.dumps(spec.parameters)}"
    return [Message.of("system", task), *said]


class _Question:
    def __init__(self, messages: Sequence[Message], schema: Mapping[str, Any]) -> None:
        self.answer = ""
        self._request = ModelRequest(
            messages, max_output_tokens=ARGUMENT_TOKENS, temperature=0, output_schema=schema
        )

    async def ask(self, model: Model) -> AsyncGenerator[ModelEvent]:
        async with aclosing(model.stream(self._request)) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    self.answer += event.text
                    event = CallDelta()
                yield event
