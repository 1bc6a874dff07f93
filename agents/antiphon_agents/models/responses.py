"""OpenAI's own models, through the Responses API."""

from collections.abc import AsyncGenerator
from dataclasses import asdict
from typing import Any

import openai

from ..errors import ConfigError, ModelError
from ..messages import Message, ToolCall
from ..tools import ToolSpec
from .base import ModelEvent, ModelRequest, TextDelta, Usage
from .openai_client import OpenAIClientModel

SMALLEST_OUTPUT_LIMIT = 16


class ResponsesModel(OpenAIClientModel):
    _can_skip_reasoning = True

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        with self._as_model_errors():
            async with await self._create(request) as events:
                finished = False
                async for event in events:
                    translated = self._translate(event)
                    finished = finished or isinstance(translated, Usage)
                    yield translated
        if not finished:
            raise ModelError(f"The answer from {self.name} broke off.")

    async def _create(self, request: ModelRequest) -> Any:
        body = self._body(request)
        if self._can_skip_reasoning:
            try:
                return await self._client.responses.create(**body, reasoning={"effort": "none"})
            except openai.BadRequestError as error:
                if not (error.param or "").startswith("reasoning"):
                    raise
                self._can_skip_reasoning = False
        return await self._client.responses.create(**body)

    def _body(self, request: ModelRequest) -> dict[str, Any]:
        items = [_input_item(message) for message in request.messages]
        body: dict[str, Any] = {"model": self._model, "input": items}
        if request.max_output_tokens:
            body["max_output_tokens"] = max(request.max_output_tokens, SMALLEST_OUTPUT_LIMIT)
        if request.tools:
            choice = request.tool_choice
            named = isinstance(choice, ToolSpec) and {"type": "function", "name": choice.name}
            body["tool_choice"] = named or choice
            body["tools"] = [
                {"type": "function", "strict": False, **asdict(spec)} for spec in request.tools
            ]
        return body | {"stream": True, "store": False}

    def _translate(self, event: Any) -> ModelEvent:
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                return TextDelta(event.delta)
            case "response.output_item.done" if event.item.type == "function_call":
                return ToolCall(event.item.call_id, event.item.name, event.item.arguments)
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


def _input_item(message: Message) -> dict[str, Any]:
    if result := message.tool_result:
        return {"type": "function_call_output", "call_id": result.call_id, "output": result.output}
    if call := message.tool_call:
        function = {"name": call.name, "arguments": call.arguments or "{}"}
        return {"type": "function_call", "call_id": call.id, **function}
    return {"role": message.role, "content": message.text}
