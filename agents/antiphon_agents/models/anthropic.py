"""Anthropic's models, through the Messages API."""

import json
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import Any

from ..errors import ModelError
from ..media import split_data_url
from ..messages import Image, Message, Part, Thought, ToolCall, ToolResult, words
from .alternation import alternate
from .base import CallDelta, ModelEvent, ModelRequest, Reasoning, TextDelta, ToolSpec, Usage
from .optional_fields import Json, Wishes
from .replay import as_it_came
from .sdk import SdkModel

DEFAULT_OUTPUT_TOKENS = 8192
THINKING_TOKENS = 4096
"""Added to a limit on the answer, since thinking counts against it."""
LIMIT_REASONS = ("max_tokens", "model_context_window_exceeded")
OFF, BETWEEN_TOOLS = {"type": "disabled"}, {"type": "between_tools"}
SHOWN = {"type": "adaptive", "display": "summarized"}
BUDGETED = {"type": "enabled", "budget_tokens": THINKING_TOKENS}
"""For models from before adaptive thinking."""


class AnthropicModel(SdkModel):
    """It sends no temperature, which this version of the API refuses."""

    _package, _client_class = "anthropic", "AsyncAnthropic"
    _reasoning_field = "thinking"

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self._connect()
        reader = _Reader(self.name)
        with self._as_model_errors():
            async with await self._create(request) as events:
                async for event in events:
                    yield reader.read(event.to_dict(warnings=False))
        if not reader.is_finished:
            raise ModelError(f"The answer from {self.name} broke off.")
        if any(block["type"].endswith("thinking") for block in reader.blocks):
            yield Thought(reader.blocks, self.name)

    def _endpoint(self, client: Any) -> Any:
        return client.messages.create

    @property
    def _least_thinking(self) -> list[Json]:
        """Known models are spared a refusal."""
        if re.search(r"(opus|fable|mythos)-5|sonnet-5-6", self._model):
            return []
        return [BETWEEN_TOOLS] if "sonnet-5-5" in self._model else [OFF, BETWEEN_TOOLS]

    def _body(self, request: ModelRequest, granted: Json) -> Json:
        system, turns = alternate(request.messages)
        messages: list[Json] = []
        for role, parts in turns:
            parts = as_it_came(parts, self.name, "tool_use")
            blocks = [block for part in parts for block in _blocks(part)]
            if role == "user" and messages and messages[-1]["role"] == "user":
                messages[-1]["content"] += blocks  # after the tools' results
            else:
                messages.append({"role": "user" if role == "tool" else role, "content": blocks})
        limit = request.max_output_tokens or DEFAULT_OUTPUT_TOKENS
        limit += 0 if granted.get("thinking") in (OFF, BETWEEN_TOOLS) else THINKING_TOKENS
        body: Json = {"model": self._model, "max_tokens": limit, "messages": messages}
        body["extra_body"] = extra = dict(granted)
        if "thinking" in granted:  # then there is no need to hold it down
            extra.pop("output_config", None)
        if granted.get("thinking") != OFF and request.forces_tool:  # which thinking rules out
            extra.pop("tool_choice", None)
        if system:
            body["system"] = system
        if request.tools:
            body["tools"] = [
                {
                    "name": t.name,
                    "description": t.description,
                    "input_schema": _object(t.parameters),
                }
                for t in request.callable_tools or request.tools
            ]
        return body

    def _wishes(self, request: ModelRequest) -> Wishes:
        thinking = self._least_thinking
        if request.reasoning:
            thinking = [SHOWN] if _turn_began_unthinking(request.messages) else [SHOWN, BUDGETED]
        choice: Json | None = {"type": "none"} if request.tool_choice == "none" else None
        if request.forces_tool:
            named = isinstance(tool := request.tool_choice, ToolSpec) and tool.name
            choice = {"type": "tool", "name": named} if named else {"type": "any"}
        return {
            "tool_choice": [choice] if request.tools else [],
            "thinking": thinking,
            "output_config": [] if request.reasoning else [{"effort": "low"}],
            "cache_control": [{"type": "ephemeral"}],
        }


def _turn_began_unthinking(messages: Sequence[Message]) -> bool:
    """As after a confirmed call. Thinking with a budget cannot start in the middle of a turn."""
    start = max((i + 1 for i, message in enumerate(messages) if message.role == "user"), default=0)
    parts = (part for message in messages[start:] for part in message.content)
    return isinstance(next((p for p in parts if isinstance(p, Thought | ToolCall)), None), ToolCall)


class _Reader:
    """Puts a stream's blocks together."""

    def __init__(self, model_name: str) -> None:
        self.is_finished = False
        self.blocks: list[Json] = []
        self._model_name = model_name
        self._open: dict[int, Json] = {}
        self._counts: Json = {}
        self._read_at_start = 0
        self._stop_reason: str | None = None

    def read(self, event: Json) -> ModelEvent:
        match event:
            case {"type": "message_start", "message": {"usage": dict(counts)}}:
                self._counts = counts
                self._read_at_start = self._input_tokens
                return Usage(self._read_at_start)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                self._open[index] = block
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                return self._extend(self._open.setdefault(index, {}), delta)
            case {"type": "content_block_stop", "index": index}:
                return self._finish(self._open.pop(index, {}))
            case {"type": "message_delta", "delta": delta}:
                self._counts |= {key: n for key, n in (event.get("usage") or {}).items() if n}
                self._stop_reason = delta.get("stop_reason")
            case {"type": "message_stop"}:
                return self._end()
        return TextDelta("")

    def _extend(self, block: Json, delta: Json) -> ModelEvent:
        for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
            block[key] = (block.get(key) or "") + delta[key]
        if delta.get("partial_json", "").strip():
            return CallDelta()
        thinking = delta.get("thinking")
        return Reasoning(thinking) if thinking else TextDelta(delta.get("text", ""))

    def _finish(self, block: Json) -> ModelEvent:
        if "type" in block and (block["type"] != "text" or block["text"].strip()):
            self.blocks.append(block)  # blank text is refused, though the model may write it
        match block:
            case {"type": "tool_use", "id": call_id, "name": name}:
                arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
                return ToolCall(call_id, name, arguments)
        return TextDelta("")

    def _end(self) -> Usage:
        if self._stop_reason == "refusal":
            raise ModelError(f"{self._model_name} declined to answer.")
        self.is_finished = self._stop_reason != "pause_turn" and not self._is_cut_off
        read = self._input_tokens - self._read_at_start
        return Usage(read, self._counts.get("output_tokens", 0), self._stop_reason in LIMIT_REASONS)

    @property
    def _is_cut_off(self) -> bool:
        """A proxy may close the message when its own stream from the model has broken."""
        return bool(self._open) and not self._stop_reason

    @property
    def _input_tokens(self) -> int:
        return sum(n or 0 for key, n in self._counts.items() if key.endswith("input_tokens"))


def _blocks(part: Part) -> Iterator[Json]:
    match part:
        case Thought(block):
            yield block
        case Image(source):
            media_type, data = split_data_url(source)
            image = {"type": "base64", "media_type": media_type, "data": data}
            yield {"type": "image", "source": image}
        case ToolCall(call_id, name, arguments):
            given = json.loads(arguments)
            yield {"type": "tool_use", "id": _id(call_id), "name": name, "input": given}
        case ToolResult(call_id, output, is_error):
            outcome = {"content": output.strip() or "(empty)", "is_error": is_error}
            yield {"type": "tool_result", "tool_use_id": _id(call_id), **outcome}
        case _ if (text := words([part])).strip():
            yield {"type": "text", "text": text}


def _id(call_id: str) -> str:
    """Other providers' ids can hold characters that Anthropic refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: f"_{ord(found[0])}_", call_id)


def _object(schema: Any) -> Json:
    return {"type": "object", **schema}
