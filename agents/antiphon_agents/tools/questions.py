"""The questions that are put to the user in place of running tools."""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..messages import ToolCall, has_letters
from .function import Tool
from .readable import ValueWriter
from .spelling import tokens

MARKUP = re.compile(r"[`\[\]|\\]|[<>](?!=? ?\d)|~(?!\d)|(?<=~)~")


@dataclass(frozen=True, eq=False)
class PendingAction:
    """What a call would do, however the model wrote its arguments."""

    tool: Tool
    call: ToolCall
    arguments: Mapping[str, Any]

    @classmethod
    def of(cls, tool: Tool, call: ToolCall) -> "PendingAction":
        """Raises ToolError."""
        arguments = tool.read_arguments(call)
        for name, schema in tool.spec.parameters["properties"].items():
            if isinstance(schema, Mapping) and "default" in schema:
                arguments.setdefault(name, schema["default"])
        return cls(tool, call, arguments)

    def is_same(self, other: "PendingAction") -> bool:
        """The text is compared too, since a default such as a new UUID is never the same."""
        return self.call.name == other.call.name and (
            self.arguments == other.arguments or self.call.arguments == other.call.arguments
        )


def questions(actions: Sequence[PendingAction], language: str | None) -> list[str]:
    """One for each. Where two would sound alike, each begins with what sets it apart."""
    firsts = [next(other for other in actions if other.is_same(action)) for action in actions]
    plain = {action: _question(action, language) for action in firsts}
    sounds = {action: tokens(question) for action, question in plain.items()}
    asked = []
    for action in firsts:
        alike = [other for other in plain if sounds[other] == sounds[action]]
        asked.append(_difference(action, alike, language) + plain[action])
    return asked


def _question(action: PendingAction, language: str | None) -> str:
    tool, values = action.tool, action.arguments
    template = tool.confirm if isinstance(tool.confirm, str) else ""
    writer = ValueWriter(tool.spec.parameters, language)
    own = re.sub(
        r"\{(\w+)\}", lambda found: _plain(writer.write(values.get(found[1], ""))), template
    )
    return own.strip() or f"Shall I go ahead with {_described(tool, values, 'en', with_name=True)}?"


def _difference(action: PendingAction, alike: Sequence[PendingAction], language: str | None) -> str:
    own = {
        name: value
        for name, value in action.arguments.items()
        if any((name, value) not in other.arguments.items() for other in alike)
    }
    with_name = any(other.call.name != action.call.name for other in alike)
    text = _described(action.tool, own, language, with_name=with_name)
    return text and f"{text[0].upper()}{text[1:]}: "


def _described(
    tool: Tool, values: Mapping[str, Any], language: str | None, *, with_name: bool
) -> str:
    name = tool.name.replace("_", " ") if with_name else ""
    fields = ValueWriter(tool.spec.parameters, language).fields(values)
    return ", ".join(filter(None, [name, _plain(fields)]))


def _plain(value: str) -> str:
    """A voice or a chat window leaves markup out, and with it words that the yes is for."""
    if html.unescape(value) != value:
        value = value.replace("&", " & ")
    has_words = has_letters(value)
    text = "".join(
        f" {unicodedata.name(each, '').lower()} "
        if (unicodedata.category(each) == "So" and each != "°") or not (has_words or each.isspace())
        else each
        for each in value
    )
    return " ".join(MARKUP.sub(" ", text).split())
