"""What a thread is made of."""

import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic_core import from_json

Role = Literal["system", "user", "assistant", "tool"]

SPOKEN = "spoken"
INTERRUPTED = "interrupted"
FALSE_START = "false_start"
"""We began to answer a caller who had only paused. Models are not shown it."""
IN_LAYER = "in_layer"
"""A client's system item. It is never stored."""
LANGUAGE = "language:"
"""Followed by the code of the language in which a spoken turn is to be answered."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


class ValidText:
    """Replaces half characters, as in file names or a split emoji: nothing could encode them."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str):
                object.__setattr__(self, name, value.encode(errors="replace").decode())


@dataclass(frozen=True)
class Text(ValidText):
    text: str
    type: Literal["text"] = field(default="text", repr=False)


@dataclass(frozen=True)
class Image:
    """From bytes, a Path or a URL. In a thread, `source` is a data: URL."""

    source: str | bytes | Path = field(repr=False)
    type: Literal["image"] = field(default="image", repr=False)


@dataclass(frozen=True)
class Audio:
    """From a sound file's bytes, Path or URL. In a thread, `source` is a data: URL."""

    source: str | bytes | Path = field(repr=False)
    transcript: str | None = None
    type: Literal["audio"] = field(default="audio", repr=False)


@dataclass(frozen=True)
class Thought:
    """What a model gave beside its words and calls. It goes back as it came, to that model only."""

    block: Any
    model: str = ""
    type: Literal["thought"] = field(default="thought", repr=False)


@dataclass(frozen=True)
class ToolCall(ValidText):
    """A model's request to run a tool. `arguments` is JSON, as the model wrote it."""

    id: str
    name: str
    arguments: str
    thought: Thought | None = field(default=None, repr=False, compare=False)
    """One that belongs to this call, such as Gemini's signature, and is stored with it."""
    type: Literal["tool_call"] = field(default="tool_call", repr=False)


@dataclass(frozen=True)
class ToolResult(ValidText):
    call_id: str
    output: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    """For the user. The model gets only `output`."""
    say: str = field(default="", repr=False)
    """Words for the user, in place of the model's."""
    type: Literal["tool_result"] = field(default="tool_result", repr=False)


@dataclass(frozen=True)
class ToolUse:
    """A call and its result, for the record."""

    name: str
    arguments: Any
    result: str

    @classmethod
    def of(cls, call: ToolCall, result: ToolResult) -> Self:
        with suppress(ValueError):
            return cls(call.name, from_json(call.arguments or "{}"), result.output)
        return cls(call.name, call.arguments, result.output)


Part = Text | Image | Audio | ToolCall | ToolResult | Thought
Content = str | Text | Image | Audio


@dataclass(frozen=True)
class Message:
    """One entry of a thread. Each tool call and each result is a message of its own."""

    role: Role
    content: tuple[Part, ...]
    id: str = field(default_factory=lambda: new_id("item"), kw_only=True)
    name: str | None = field(default=None, kw_only=True)
    tags: frozenset[str] = field(default=frozenset(), kw_only=True)
    created_at: float = field(default_factory=time.time, kw_only=True)

    @classmethod
    def of(
        cls, role: Role, *content: Content, name: str | None = None, tags: Iterable[str] = ()
    ) -> Self:
        parts = tuple(Text(part) if isinstance(part, str) else part for part in content)
        return cls(role, parts, name=name, tags=frozenset(tags))

    @property
    def text(self) -> str:
        """What was written, and the transcript of any audio."""
        return words(self.content)

    @property
    def tool_call(self) -> ToolCall | None:
        return next((part for part in self.content if isinstance(part, ToolCall)), None)

    @property
    def tool_result(self) -> ToolResult | None:
        return next((part for part in self.content if isinstance(part, ToolResult)), None)

    def with_text(self, text: str, *tags: str) -> Self:
        return replace(self, content=(Text(text),), tags=self.tags.union(tags))


def has_letters(text: str) -> bool:
    return any(map(str.isalnum, text))


def is_json_object(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    return False


def words(parts: Iterable[Part]) -> str:
    texts = (p.text if isinstance(p, Text) else getattr(p, "transcript", None) for p in parts)
    return " ".join(filter(None, texts))
