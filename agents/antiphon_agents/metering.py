"""What a request to a model has used so far, whether or not it ever finishes."""

import json
import math
from dataclasses import asdict

from .memory.window import BYTES_PER_TOKEN, count_tokens
from .messages import ToolCall
from .models.base import ModelEvent, ModelRequest, Reasoning, TextDelta, Usage


class UsageMeter:
    """The provider's figures where they came, and otherwise an estimate.

    Most providers report only at the end of a stream, but charge for one that is cut off too.
    """

    def __init__(self) -> None:
        self._request: ModelRequest | None = None
        self._reported = Usage()
        self._bytes_received = 0
        self._is_accepted = False

    @property
    def usage(self) -> Usage:
        if not self._request:
            return self._reported
        return Usage(
            self._reported.input_tokens or _input_tokens(self._request),
            self._reported.output_tokens or math.ceil(self._bytes_received / BYTES_PER_TOKEN),
            self._reported.hit_limit,
        )

    def note_sent(self, request: ModelRequest) -> None:
        self._request = request

    def note_received(self, event: ModelEvent) -> None:
        self._is_accepted = True
        match event:
            case Usage():
                self._reported += event
            case TextDelta(text) | Reasoning(text):
                self._bytes_received += len(text.encode())
            case ToolCall(_, name, arguments):
                self._bytes_received += len((name + arguments).encode())

    def note_failure(self) -> None:
        """A request that was refused, or never arrived, costs nothing."""
        if not self._is_accepted:
            self._request = None


def _input_tokens(request: ModelRequest) -> int:
    tools = "".join(json.dumps(asdict(spec)) for spec in request.tools)
    return count_tokens(request.messages) + round(len(tools) / BYTES_PER_TOKEN)
