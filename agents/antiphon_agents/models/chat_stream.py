"""The deltas of a Chat Completions stream, in the shapes that servers give them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..messages import Thought, ToolCall, is_json_object
from .base import Reasoning, TextDelta
from .optional_fields import Json


def read_text(delta: Json) -> Iterator[TextDelta | Reasoning]:
    thinking = delta.get("reasoning_content") or delta.get("reasoning")
    if thinking and isinstance(thinking, str):
        yield Reasoning(thinking)
    yield from _read_content(delta.get("content") or delta.get("refusal") or "", TextDelta)


def _read_content(
    content: Any, kind: type[TextDelta | Reasoning]
) -> Iterator[TextDelta | Reasoning]:
    """Some servers send parts in place of text. One that holds no words is passed over."""
    match content:
        case str():
            yield kind(content)
        case list():
            for part in content:
                yield from _read_content(part, kind)
        case {"type": "thinking" | "reasoning"} | {"thought": True}:
            for key in ("thinking", "reasoning", "summary", "text"):
                yield from _read_content(content.get(key), Reasoning)
        case {"text": text} | {"refusal": text}:
            yield from _read_content(text, kind)


@dataclass
class _Call:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""
    signature: Json = field(default_factory=dict)
    may_be_echo: bool = False
    """It began with the name of the call before, which some servers put on every piece."""


class CallPieces:
    """Joins streamed tool calls. Servers leave out ids and indexes, or give all calls the same."""

    def __init__(self, model_name: str) -> None:
        self._model_name = model_name
        self._calls: list[_Call] = []

    @property
    def whole(self) -> list[ToolCall]:
        return [
            ToolCall(c.id, c.name, c.arguments, self._thought(c.signature))
            for c in self._calls
            if c.arguments or not c.may_be_echo
        ]

    def extend(self, pieces: list[Json]) -> bool:
        """Whether they add more than white space, which a model that is stuck writes for ever."""
        has_grown = False
        for piece in pieces:
            function = piece.get("function") or {}
            arguments = function.get("arguments")
            if not isinstance(arguments, str):
                arguments = "" if arguments is None else json.dumps(arguments)
            name, call_id = function.get("name") or "", piece.get("id") or ""
            call = self._call_for(piece.get("index"), call_id, name, arguments)
            has_grown |= bool(arguments.strip() or (name and not call.name))
            call.id, call.name = call.id or call_id, call.name or name
            call.arguments += arguments
            if extra := piece.get("extra_content"):
                call.signature = {"extra_content": extra}
        return has_grown

    def _call_for(self, index: int | None, call_id: str, name: str, arguments: str) -> _Call:
        at_index = [call for call in self._calls if index in (None, call.index)]
        with_id = [call for call in at_index if call_id and call.id == call_id]
        last = next(reversed(with_id or at_index), None)
        if not last or (call_id and last.id not in ("", call_id) and (name or not arguments)):
            self._calls.append(_Call(index))
        elif name and last.name and (name != last.name or is_json_object(last.arguments)):
            self._calls.append(_Call(index, may_be_echo=name == last.name))
        else:
            return last
        return self._calls[-1]

    def _thought(self, signature: Json) -> Thought | None:
        return Thought(signature, self._model_name) if signature else None


def join_reasoning_details(details: list[Json], pieces: list[Json]) -> None:
    """OpenRouter's form of a model's thinking, whose text comes in pieces and signature last."""
    for piece in pieces:
        last = details[-1] if details else {}
        is_same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if not (details and is_same) or "data" in piece or last.get("signature"):
            details.append(dict(piece))
            continue
        for key, value in piece.items():
            is_text = key in ("text", "summary") and value
            last[key] = (last.get(key) or "") + value if is_text else value or last.get(key, value)
