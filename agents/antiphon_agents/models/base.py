"""What the tool loop asks of a language model."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..messages import Message, ToolCall, ValidText
from ..tools import ToolSpec


@dataclass(frozen=True)
class ModelRequest:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    tool_choice: str | ToolSpec = "auto"
    """`auto`, `none`, `required`, or the tool to call."""
    max_output_tokens: int | None = None


@dataclass(frozen=True)
class TextDelta(ValidText):
    text: str


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    hit_limit: bool = False

    def __add__(self, later: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + later.input_tokens,
            self.output_tokens + later.output_tokens,
            later.hit_limit,
        )


ModelEvent = TextDelta | ToolCall | Usage


class Model(Protocol):
    name: str
    history_tokens: int
    """How much of a thread it is shown."""

    async def load(self) -> None:
        """Get ready to answer. Raises ConfigError if that can never work as configured."""

    async def warm_up(self, request: ModelRequest) -> None:
        """Prepare for a request that will begin like this one. Costs nothing and never fails."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        """Raises ModelError. An empty TextDelta only shows that the model is at work."""

    async def close(self) -> None: ...
