"""OpenAI's own models, through the Responses API."""

from collections.abc import AsyncGenerator
from dataclasses import asdict
from typing import Any

from ..errors import ConfigError, ModelError
from ..messages import Image, Message, Part, Thought, ToolCall, words
from .base import ModelEvent, ModelRequest, Reasoning, TextDelta, ToolSpec, Usage
from .sdk import Json, SdkModel, Wishes

SMALLEST_OUTPUT_LIMIT = 16
LEAST_REASONING = [{"effort": "none"}, {"effort": "low"}]
SHOWN_REASONING = [{"effort": "medium", "summary": "auto"}, {"effort": "medium"}]
"""Only verified organizations get the summary."""


class ResponsesModel(SdkModel):
    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self._connect()
        with self._as_model_errors():
            async with await self._create(self._body(request), _wishes(request)) as events:
                finished = False
                async for event in events:
                    translated = self._translate(event)
                    finished = finished or isinstance(translated, Usage)
                    yield translated
        if not finished:
            raise ModelError(f"The answer from {self.name} broke off.")

    def _endpoint(self, client: Any) -> Any:
        return client.responses.create

    def _body(self, request: ModelRequest) -> Json:
        items = [_input_item(message) for message in request.messages]
        body: Json = {"model": self._model, "input": items or "", "store": False}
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
            case "response.output_item.done" if event.item.type == "function_call":
                return ToolCall(event.item.call_id, event.item.name, event.item.arguments)
            case "response.output_item.done" if getattr(event.item, "encrypted_content", None):
                return Thought(event.item.to_dict(exclude_none=True))
            case "response.completed" | "response.incomplete":
                counts = event.response.usage
                read, written = (counts.input_tokens, counts.output_tokens) if counts else (0, 0)
                return Usage(read, written, hit_limit=event.type == "response.incomplete")
            case "response.failed" | "error":
                error = event if event.type == "error" else event.response.error
                raise ModelError(f"{self.name} failed: {getattr(error, 'message', 'no reason')}")
        return TextDelta("")

    def _report_unlisted(self, message: str) -> None:
        raise ConfigError(message)


def _wishes(request: ModelRequest) -> Wishes:
    return {
        "include": [["reasoning.encrypted_content"]],
        "temperature": [] if request.reasoning else [request.temperature],
        "reasoning": SHOWN_REASONING if request.reasoning else LEAST_REASONING,
    }


def _input_item(message: Message) -> Json:
    if result := message.tool_result:
        return {"type": "function_call_output", "call_id": result.call_id, "output": result.output}
    if call := message.tool_call:
        function = {"name": call.name, "arguments": call.arguments or "{}"}
        return {"type": "function_call", "call_id": call.id, **function}
    if isinstance(first := message.content[0], Thought):
        return dict(first.block)
    if message.role == "user" and any(isinstance(part, Image) for part in message.content):
        return {"role": "user", "content": [_content(part) for part in message.content]}
    return {"role": message.role, "content": message.text}


def _content(part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.source, "detail": "auto"}
    return {"type": "input_text", "text": words([part])}
