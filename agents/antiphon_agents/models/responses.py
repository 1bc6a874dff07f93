"""OpenAI's own models, through the Responses API."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from ..errors import ConfigError, ModelError
from ..messages import Image, Message, Part, Thought, ToolCall, words
from .base import CallDelta, ModelEvent, ModelRequest, Reasoning, TextDelta, ToolSpec, Usage
from .failures import as_model_error
from .optional_fields import Json, Wishes
from .replay import as_it_came
from .sdk import SdkModel

SMALLEST_OUTPUT_LIMIT = 16
LIMIT_REASONS = ("max_output_tokens", "max_tokens", "incomplete")
LEAST_REASONING = [{"effort": "none"}, {"effort": "low"}]
SHOWN_REASONING = [{"effort": "medium", "summary": "auto"}, {"effort": "medium"}]
"""Only verified organizations get the summary."""


class ResponsesModel(SdkModel):
    _reasoning_field = "reasoning"
    _labels_phases = False

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self._connect()
        output, finished = _Output(), False
        with self._as_model_errors():
            async with await self._create(request) as events:
                async for event in events:
                    translated = self._translate(event)
                    if event.type == "response.output_item.done":
                        output.finish(event.item.to_dict(exclude_none=True, warnings=False))
                    elif isinstance(translated, TextDelta):
                        output.text += translated.text
                    finished = finished or isinstance(translated, Usage)
                    yield translated
        if not finished:
            raise ModelError(f"The answer from {self.name} broke off.")
        self._labels_phases |= any("phase" in item for item in output.items)
        yield Thought(output.items, self.name)

    def _endpoint(self, client: Any) -> Any:
        return client.responses.create

    def _body(self, request: ModelRequest, granted: Json) -> Json:
        items = list(self._input(request.messages))
        body: Json = {"model": self._model, "input": items or "", "store": False}
        body["extra_body"] = granted
        if request.max_output_tokens:
            body["max_output_tokens"] = max(request.max_output_tokens, SMALLEST_OUTPUT_LIMIT)
        if schema := request.output_schema:
            shape = {"type": "json_schema", "name": "output", "schema": schema, "strict": False}
            body["text"] = {"format": shape}
        if request.tools:
            choice = request.tool_choice
            named = isinstance(choice, ToolSpec) and {"type": "function", "name": choice.name}
            body["tool_choice"] = named or choice
            body["tools"] = [
                {"type": "function", "strict": False, **asdict(spec)} for spec in request.tools
            ]
        return body

    def _translate(self, event: Any) -> ModelEvent:
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                return TextDelta(event.delta)
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return Reasoning(event.delta)
            case "response.function_call_arguments.delta" if event.delta.strip():
                return CallDelta()
            case "response.output_item.done" if event.item.type == "function_call":
                return ToolCall(event.item.call_id, event.item.name, event.item.arguments)
            case "response.completed" | "response.incomplete":
                return self._end(event.response, event.type.removeprefix("response."))
            case "response.failed" | "error":
                error = event if event.type == "error" else event.response.error
                raise as_model_error(self.name, error and error.to_dict(warnings=False))
        return TextDelta("")

    def _end(self, response: Any, status: str) -> Usage:
        status, details = response.status or status, response.incomplete_details
        reason = (details and details.reason) or status
        if reason not in ("completed", *LIMIT_REASONS):
            raise ModelError(f"The answer from {self.name} broke off: {reason}.")
        counts = response.usage
        read, written = (counts.input_tokens, counts.output_tokens) if counts else (0, 0)
        return Usage(read, written, hit_limit=reason in LIMIT_REASONS)

    def _report_unlisted(self, message: str) -> None:
        raise ConfigError(message)

    def _wishes(self, request: ModelRequest) -> Wishes:
        return {
            "include": [["reasoning.encrypted_content"]],
            "temperature": [] if request.reasoning else [request.temperature],
            "reasoning": SHOWN_REASONING if request.reasoning else LEAST_REASONING,
        }

    def _input(self, messages: Sequence[Message]) -> Iterator[Json]:
        for role, group in groupby(messages, lambda message: message.role):
            if role == "assistant":
                yield from self._answer([part for message in group for part in message.content])
            else:
                yield from map(_input_item, group)

    def _answer(self, parts: Sequence[Part]) -> Iterator[Json]:
        """A thread keeps no phases, but they follow from whether the words led up to a call."""
        parts = as_it_came(parts, self.name, "function_call")
        for index, part in enumerate(parts):
            if isinstance(part, Thought):
                yield part.block
            elif isinstance(part, ToolCall):
                function = {"name": part.name, "arguments": part.arguments}
                yield {"type": "function_call", "call_id": part.id, **function}
            elif text := words([part]):
                leads_to_call = any(isinstance(later, ToolCall) for later in parts[index:])
                phase = {"phase": "commentary" if leads_to_call else "final_answer"}
                yield {
                    "role": "assistant",
                    "content": text,
                    **(phase if self._labels_phases else {}),
                }


class _Output:
    """A response's items in the form in which they go back. None is stored, so ids are no use."""

    def __init__(self) -> None:
        self.items: list[Json] = []
        self.text = ""
        """Of the message that is being written."""

    def finish(self, item: Json) -> None:
        if self.text:
            phase = {"phase": item["phase"]} if "phase" in item else {}
            self.items.append(
                {"type": "message", "role": "assistant", "content": self.text, **phase}
            )
            self.text = ""
        if item["type"] == "function_call" or "encrypted_content" in item:
            self.items.append(item)


def _input_item(message: Message) -> Json:
    if result := message.tool_result:
        return {"type": "function_call_output", "call_id": result.call_id, "output": result.output}
    if message.role == "user" and any(isinstance(part, Image) for part in message.content):
        return {"role": "user", "content": [_content(part) for part in message.content]}
    return {"role": message.role, "content": message.text}


def _content(part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.source, "detail": "auto"}
    return {"type": "input_text", "text": words([part])}
