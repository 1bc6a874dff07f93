"""Any server that speaks Chat Completions."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..errors import ModelError
from ..media import split_data_url
from ..messages import Audio, Image, Part, ToolCall, ToolResult, words
from .alternation import alternate
from .base import ModelEvent, ModelRequest, Reasoning, TextDelta, ToolSpec, Usage
from .sdk import Json, SdkModel, Wishes

AUDIO_FORMATS = {"audio/wav": "wav", "audio/wave": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3"}


class ChatModel(SdkModel):
    def can_hear(self, audio: Audio) -> bool:
        return "audio" in self._model.lower() and split_data_url(audio.source)[0] in AUDIO_FORMATS

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self._connect()
        calls, usage, finish_reason, answered = _CallPieces(), Usage(), None, False
        with self._as_model_errors():
            async with await self._create(self._body(request), self._wishes(request)) as chunks:
                async for chunk in chunks:
                    answered, usage = True, self._usage(chunk) or usage
                    for choice in chunk.choices or ():
                        finish_reason = choice.finish_reason or finish_reason
                        if choice.delta:
                            calls.extend(choice.delta.tool_calls or ())
                            for event in _read_delta(choice.delta):
                                yield event
        if not answered:
            raise ModelError(f"{self.name} did not answer with a Chat Completions stream.")
        for call in calls.whole:
            yield call
        yield replace(usage, hit_limit=finish_reason == "length")

    def _endpoint(self, client: Any) -> Any:
        return client.chat.completions.create

    def _usage(self, chunk: Any) -> Usage | None:
        counts = chunk.usage
        return Usage(counts.prompt_tokens or 0, counts.completion_tokens or 0) if counts else None

    def _body(self, request: ModelRequest) -> Json:
        system, turns = alternate(request.messages)
        messages = [{"role": "system", "content": system}] if system else []
        for role, parts in turns:
            if role == "tool":
                messages += [_tool_message(part) for part in parts if isinstance(part, ToolResult)]
            else:
                messages.append(
                    self._assistant(parts) if role == "assistant" else self._user(parts)
                )
        body: Json = {"model": self._model, "messages": messages}
        if request.max_output_tokens:
            body["max_tokens"] = request.max_output_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": asdict(t)} for t in request.tools]
            if isinstance(choice := request.tool_choice, ToolSpec):
                body["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
            elif choice != "auto":
                body["tool_choice"] = choice
        return body

    def _wishes(self, request: ModelRequest) -> Wishes:
        schema = None if request.tools else request.output_schema  # which would rule out calls
        return {
            "stream_options": [{"include_usage": True}],
            "temperature": [request.temperature],
            "response_format": [self._response_format(schema) if schema else None],
        }

    def _response_format(self, schema: Any) -> Json | None:
        return {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}

    def _user(self, parts: Sequence[Part]) -> Json:
        content = [self._content(part) for part in parts]
        is_text = all(part["type"] == "text" for part in content)
        return {"role": "user", "content": words(parts) if is_text else content}

    def _content(self, part: Part) -> Json:
        if isinstance(part, Image):
            return {"type": "image_url", "image_url": {"url": part.source}}
        if isinstance(part, Audio) and self.can_hear(part):
            media_type, data = split_data_url(part.source)
            audio = {"data": data, "format": AUDIO_FORMATS[media_type]}
            return {"type": "input_audio", "input_audio": audio}
        return {"type": "text", "text": words([part])}

    def _assistant(self, parts: Sequence[Part]) -> Json:
        message: Json = {"role": "assistant", "content": words(parts) or None}
        for call in (part for part in parts if isinstance(part, ToolCall)):
            function = {"name": call.name, "arguments": call.arguments or "{}"}
            entry = {"id": call.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(entry)
        return message


def _tool_message(result: ToolResult) -> Json:
    return {"role": "tool", "tool_call_id": result.call_id, "content": result.output}


def _read_delta(delta: Any) -> Iterator[ModelEvent]:
    thinking = getattr(delta, "reasoning_content", None) or getattr(delta, "reasoning", None)
    if thinking and isinstance(thinking, str):
        yield Reasoning(thinking)
    yield TextDelta(delta.content or getattr(delta, "refusal", None) or "")


class _CallPieces:
    """Joins streamed tool calls. Some servers give every call index 0, so a new id starts one."""

    def __init__(self) -> None:
        self.whole: list[ToolCall] = []
        self._places: dict[int, int] = {}

    def extend(self, pieces: Sequence[Any]) -> None:
        for piece in pieces:
            place = self._places.get(piece.index)
            if place is None or (piece.id and piece.id != self.whole[place].id):
                place = self._places[piece.index] = len(self.whole)
                self.whole.append(ToolCall(piece.id or "", "", ""))
            if function := piece.function:
                call = self.whole[place]
                arguments = call.arguments + (function.arguments or "")
                self.whole[place] = ToolCall(call.id, function.name or call.name, arguments)
