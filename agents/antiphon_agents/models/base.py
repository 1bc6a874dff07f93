"""What the tool loop asks of a language model."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..errors import ModelError
from ..messages import Audio, Message, Thought, ToolCall, ValidText


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class ModelRequest:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    tool_choice: str | ToolSpec = "auto"
    """`auto`, `none`, `required`, or the tool to call."""
    max_output_tokens: int | None = None
    temperature: float | None = None
    reasoning: bool = False
    output_schema: Mapping[str, Any] | None = None
    """For a model that can be held to it. The instructions give it too."""
    is_background: bool = False
    """Nobody is waiting for it, so a model that shares our cores lets others go first."""

    @property
    def forces_tool(self) -> bool:
        return bool(self.tools) and self.tool_choice not in ("auto", "none")

    @property
    def callable_tools(self) -> Sequence[ToolSpec]:
        """To offer in place of `tool_choice`, where that is not understood."""
        if isinstance(self.tool_choice, ToolSpec):
            return [self.tool_choice]
        return () if self.tool_choice == "none" else self.tools


@dataclass(frozen=True)
class TextDelta(ValidText):
    text: str
    type: Literal["text"] = field(default="text", repr=False)


@dataclass(frozen=True)
class Reasoning(ValidText):
    """A piece of a model's thinking. It is neither spoken nor stored."""

    text: str
    type: Literal["reasoning"] = field(default="reasoning", repr=False)


@dataclass(frozen=True)
class CallDelta:
    """More of a tool call has been written. The call follows when it is whole."""

    type: Literal["call_delta"] = field(default="call_delta", repr=False)


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    hit_limit: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, later: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + later.input_tokens,
            self.output_tokens + later.output_tokens,
            later.hit_limit,
        )


ModelEvent = TextDelta | Reasoning | Thought | CallDelta | ToolCall | Usage
"""A request's usage may come in several events, which add up."""


class TransientModelError(ModelError):
    """The same request may soon succeed."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds, if the provider named them."""


class Model(Protocol):
    name: str
    history_tokens: int
    """How much of a thread it is shown."""

    def can_hear(self, audio: Audio) -> bool: ...

    async def load(self) -> None:
        """Get ready to answer. Raises ConfigError if that can never work as configured."""

    async def warm_up(self, request: ModelRequest) -> None:
        """Prepare for a request that will begin like this one. Costs nothing and never fails."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        """Raises ModelError. An empty TextDelta only shows that the model is not silent."""

    async def close(self) -> None: ...
