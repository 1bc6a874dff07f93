"""Any server that speaks Chat Completions."""

import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..media import split_data_url
from ..messages import Audio, Image, Part, Thought, ToolCall, ToolResult, words
from .alternation import alternate
from .base import CallDelta, ModelEvent, ModelRequest, ToolSpec, Usage
from .chat_ending import StreamEnding
from .chat_stream import CallPieces, join_reasoning_details, read_text
from .optional_fields import Json, Wishes
from .sdk import SdkModel

AUDIO_FORMATS = {"audio/wav": "wav", "audio/wave": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3"}
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""What Gemini takes in place of a signature, on a call that it did not make."""


class ChatModel(SdkModel):
    def can_hear(self, audio: Audio) -> bool:
        return "audio" in self._model.lower() and split_data_url(audio.source)[0] in AUDIO_FORMATS

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self._connect()
        calls, details = CallPieces(self.name), list[Json]()
        usage, ending = Usage(), StreamEnding(self.name)
        with self._as_model_errors():
            async with await self._create(request) as chunks:
                ending.watch(chunks.response)
                async for chunk in chunks:
                    usage = self._usage(chunk) or usage
                    ending.note(chunk)
                    for choice in chunk.choices or ():
                        delta = choice.delta.to_dict(warnings=False) if choice.delta else {}
                        if calls.extend(delta.get("tool_calls") or []):
                            yield CallDelta()
                        join_reasoning_details(details, delta.get("reasoning_details") or [])
                        for event in read_text(delta):
                            yield event
        ending.check()
        if details:
            yield Thought({"reasoning_details": details}, self.name)
        for call in calls.whole:
            yield call
        yield replace(usage, hit_limit=ending.hit_limit)

    def _endpoint(self, client: Any) -> Any:
        return client.chat.completions.create

    def _usage(self, chunk: Any) -> Usage | None:
        counts = chunk.usage
        return Usage(counts.prompt_tokens or 0, counts.completion_tokens or 0) if counts else None

    def _body(self, request: ModelRequest, granted: Json) -> Json:
        system, turns = alternate(request.messages)
        messages = [{"role": "system", "content": system}] if system else []
        for role, parts in turns:
            if role == "tool":
                messages += [_tool_message(part) for part in parts if isinstance(part, ToolResult)]
            else:
                messages.append(
                    self._assistant(parts) if role == "assistant" else self._user(parts)
                )
        extra = dict(granted)
        if placeholder := extra.pop("thought_signature", None):
            _sign_current_turn(messages, placeholder)
        if request.max_output_tokens and "max_tokens" not in granted:
            extra["max_completion_tokens"] = request.max_output_tokens
        body: Json = {"model": self._model, "messages": messages, "extra_body": extra}
        if request.tools:
            body["tools"] = [{"type": "function", "function": asdict(t)} for t in request.tools]
            if isinstance(choice := request.tool_choice, ToolSpec):
                body["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
            elif choice != "auto":
                body["tool_choice"] = choice
        return body

    def _wishes(self, request: ModelRequest) -> Wishes:
        schema = None if request.tools else request.output_schema  # which would rule out calls
        wants_signatures = re.search(r"gemini-(?![12]\.)", self._model)
        unthinking = ["none"] if request.tools else []  # GPT-6 calls tools here only with that
        return {
            "thought_signature": [UNSIGNED] if wants_signatures else [None, UNSIGNED],
            "reasoning_effort": [None, *unthinking] if request.reasoning else ["none"],
            "max_tokens": [request.max_output_tokens],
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
        message |= self._own_thought(parts) or {}
        for call in (part for part in parts if isinstance(part, ToolCall)):
            function = {"name": call.name, "arguments": call.arguments}
            entry = {"id": call.id, "type": "function", "function": function}
            entry |= self._own_thought([call.thought]) or {}
            message.setdefault("tool_calls", []).append(entry)
        return message


def _tool_message(result: ToolResult) -> Json:
    return {"role": "tool", "tool_call_id": result.call_id, "content": result.output}


def _sign_current_turn(messages: Sequence[Json], placeholder: Json) -> None:
    """Gemini checks the first call of each message since the user last spoke."""
    for message in reversed(messages):
        if message["role"] == "user":
            return
        for call in message.get("tool_calls", [])[:1]:
            call.setdefault("extra_content", placeholder)
