"""Tools that need the user's yes. It is read from the thread, and no model has a say in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic_core import from_json

from ..errors import ToolError
from ..messages import ASKS_CONFIRMATION, INTERRUPTED, Message, ToolCall, new_id
from .function import Tool

AWAITING = "Not run. The user is being asked to confirm it. If they agree, call it again."
YES = re.compile(
    r"(?:(?:um|uh|oh|well) )?(?:(?:yes|yeah|yep|yup|sure|ok|okay|alright|(?:i )?confirm(?:ed)?"
    r"|absolutely|definitely|of course|go ahead|do it|please do|that's right|(?:that's )?correct"
    r"|ja|oui|sí|sì|sim|はい|是的|好的) (?:(?:please|thanks|thank you|bitte|por favor) )?)+"
)
LOOK_BACK = 32


def question(tool: Tool | None, call: ToolCall) -> str | None:
    """None for a call that needs no confirmation, or that would be refused anyway."""
    if not (tool and tool.confirm):
        return None
    try:
        arguments = tool.read_arguments(call)
    except ToolError:
        return None
    if isinstance(tool.confirm, str):
        return re.sub(r"\{(\w+)\}", lambda found: str(arguments.get(found[1], "")), tool.confirm)
    details = "".join(f", {name.replace('_', ' ')} {value}" for name, value in arguments.items())
    return f"Shall I go ahead with {tool.name.replace('_', ' ')}{details}?"


def confirmed_calls(history: Sequence[Message], tools: Mapping[str, Tool]) -> list[ToolCall]:
    """The calls to which all that the user has just said is a plain yes."""
    rest = [m for m in history[-LOOK_BACK:] if m.text or m.tool_call or m.tool_result]
    answer = ""
    while rest and rest[-1].role == "user":
        answer = f"{rest.pop().text} {answer}"
    words = re.findall(r"[\w']+|\?", answer.lower().replace("’", "'"))
    if not (rest and YES.fullmatch("".join(f"{word} " for word in words))):
        return []
    last, last_round = rest.pop(), list[Message]()
    was_asked = ASKS_CONFIRMATION in last.tags and INTERRUPTED not in last.tags
    while rest and rest[-1].role != "user":
        last_round.insert(0, rest.pop())
    waiting = {r.call_id for m in last_round if (r := m.tool_result) and r.output == AWAITING}
    return [
        replace(call, id=new_id("call"))
        for message in last_round
        if (call := message.tool_call) and call.id in waiting
        if (asked := question(tools.get(call.name), call))
        if was_asked or _squeezed(asked) in _squeezed(last.text)
    ]


def confirmed_again(call: ToolCall, history: Sequence[Message], tools: Mapping[str, Tool]) -> bool:
    """For a model that repeats its call after the yes. One yes is good for one run."""

    def is_same(other: ToolCall | None) -> bool:
        return bool(other and other.name == call.name and _arguments(other) == _arguments(call))

    end = max((i + 1 for i, message in enumerate(history) if message.role == "user"), default=0)
    has_run = any(is_same(message.tool_call) for message in history[end:])
    return not has_run and any(map(is_same, confirmed_calls(history[:end], tools)))


def _arguments(call: ToolCall) -> object:
    try:
        return from_json(call.arguments or "{}")
    except ValueError:
        return call.arguments


def _squeezed(text: str) -> str:
    return " ".join(text.split())
