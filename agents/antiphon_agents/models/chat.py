"""Any server that speaks Chat Completions."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import asdict, replace
from typing import Any

from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall

from ..errors import ModelError
from ..messages import Message, ToolCall
from ..tools import ToolSpec
from .base import ModelEvent, ModelRequest, TextDelta, Usage
from .openai_client import OpenAIClientModel


class ChatModel(OpenAIClientModel):
    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        calls, usage, finish_reason, answered = _CallPieces(), Usage(), None, False
        with self._as_model_errors():
            async with await self._client.chat.completions.create(**self._body(request)) as chunks:
                async for chunk in chunks:
                    answered = True
                    if counts := chunk.usage:
                        usage = Usage(counts.prompt_tokens or 0, counts.completion_tokens or 0)
                    for choice in chunk.choices or ():
                        finish_reason = choice.finish_reason or finish_reason
                        if choice.delta:
                            calls.extend(choice.delta.tool_calls or ())
                            yield TextDelta(choice.delta.content or "")
        if not answered:
            raise ModelError(f"{self.name} did not answer with a Chat Completions stream.")
        for call in calls.whole:
            yield call
        yield replace(usage, hit_limit=finish_reason == "length")

    def _body(self, request: ModelRequest) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "messages": _chat_messages(request.messages),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.max_output_tokens:
            body["max_tokens"] = request.max_output_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": asdict(t)} for t in request.tools]
            if isinstance(choice := request.tool_choice, ToolSpec):
                body["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
            elif choice != "auto":
                body["tool_choice"] = choice
        return body


class _CallPieces:
    """Joins streamed tool calls. Some servers give every call index 0, so a new id starts one."""

    def __init__(self) -> None:
        self.whole: list[ToolCall] = []
        self._places: dict[int, int] = {}

    def extend(self, pieces: Sequence[ChoiceDeltaToolCall]) -> None:
        for piece in pieces:
            place = self._places.get(piece.index)
            if place is None or (piece.id and piece.id != self.whole[place].id):
                place = self._places[piece.index] = len(self.whole)
                self.whole.append(ToolCall(piece.id or "", "", ""))
            if function := piece.function:
                call = self.whole[place]
                arguments = call.arguments + (function.arguments or "")
                self.whole[place] = ToolCall(call.id, function.name or call.name, arguments)


def _chat_messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    chat: list[dict[str, Any]] = []
    for message in messages:
        if result := message.tool_result:
            chat.append({"role": "tool", "tool_call_id": result.call_id, "content": result.output})
        elif call := message.tool_call:
            if not chat or chat[-1]["role"] != "assistant":
                chat.append({"role": "assistant", "content": None})
            function = {"name": call.name, "arguments": call.arguments or "{}"}
            chat[-1]["tool_calls"] = [{"id": call.id, "type": "function", "function": function}]
        else:
            chat.append({"role": message.role, "content": message.text})
    return chat
