"""A history in the strict form that Anthropic and many chat templates demand."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..messages import Audio, Message, Part, Role, Text, ToolCall, ToolResult

BEGIN, GO_ON = Text("(The conversation begins.)"), Text("(Go on.)")
NOTE = "<system_note>{}</system_note>"
MARKER = re.compile(
    r"<(?=\s*/?\s*(?i:system[\W_]?note))"
    r"|<(?=[|\uff5c][^\s<>]+>|(?:start|end)_of_turn>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS|AVAILABLE_TOOLS)\])"
)
"""The first character of our note's tag, or of a token with which a chat template starts a turn."""

Turn = tuple[Role, list[Part]]


def alternate(messages: Sequence[Message]) -> tuple[str, list[Turn]]:
    """The system text, and turns that change speaker, from the user's to the user's or a tool's."""
    system: list[str] = []
    turns: list[Turn] = []
    for message in messages:
        role, parts = message.role, [_escaped(part) for part in message.content]
        if role == "system" and not turns:
            system.append(message.text)
            continue
        if role == "system":
            role, parts = "user", [Text(NOTE.format(_escape(message.text)))]
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    if not turns or turns[0][0] != "user":
        turns.insert(0, ("user", [BEGIN]))
    if turns[-1][0] == "assistant":
        turns.append(("user", [GO_ON]))
    return "\n\n".join(system), turns


def _escaped(part: Part) -> Part:
    """Servers read a template's tokens in any text, so a user could open a system turn with one."""
    match part:
        case Text(text):
            return Text(_escape(text))
        case Audio(_, str(transcript)):
            return replace(part, transcript=_escape(transcript))
        case ToolCall():
            return replace(part, arguments=_escape(part.arguments))
        case ToolResult():
            return replace(part, output=_escape(part.output))
    return part


def _escape(text: str) -> str:
    return MARKER.sub(lambda found: f"&#{ord(found[0])};", text)
