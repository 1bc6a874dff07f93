"""What happens while an agent answers."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import AntiphonError
from .messages import Image, ToolCall, ToolResult
from .models.base import Reasoning, TextDelta, Usage
from .thread import Thread


@dataclass(frozen=True)
class Start:
    agent: str
    thread_id: str
    type: Literal["start"] = field(default="start", repr=False)


@dataclass(frozen=True)
class Failure:
    """The last event of a stream that could not be finished."""

    error: AntiphonError
    type: Literal["error"] = field(default="error", repr=False)


@dataclass(frozen=True)
class Reply:
    """The whole answer, and the last event of a stream."""

    text: str
    thread: Thread
    usage: Usage
    agent: str
    """Who gave it, after any hand-off."""
    value: Any = None
    """For an agent with an `output` type."""
    images: tuple[Image, ...] = ()
    type: Literal["reply"] = field(default="reply", repr=False)


Event = Start | TextDelta | Image | Reasoning | ToolCall | ToolResult | Failure | Reply
