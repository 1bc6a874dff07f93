"""Where Groq and DeepSeek depart from plain Chat Completions."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from ..messages import Part, Thought
from .base import ModelEvent, ModelRequest, Reasoning, Usage
from .chat import ChatModel
from .failures import as_model_error
from .optional_fields import Json, Wishes


class GroqModel(ChatModel):
    def _wishes(self, request: ModelRequest) -> Wishes:
        least = "low" if "gpt-oss" in self._model else "none" if "qwen3" in self._model else None
        return {
            **super()._wishes(request),
            "reasoning_effort": [] if request.reasoning else [least],
        }

    def _response_format(self, schema: Any) -> Json | None:
        return None  # Groq does not stream it

    def _usage(self, chunk: Any) -> Usage | None:
        match getattr(chunk, "x_groq", None):
            case {"error": str(reason)}:
                raise as_model_error(self.name, {"message": reason, "code": reason})
            case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
                return Usage(read, written)
        return super()._usage(chunk)


class DeepSeekModel(ChatModel):
    _reasoning_field = "thinking"

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        thinking = ""
        async with aclosing(super().stream(request)) as events:
            async for event in events:
                thinking += event.text if isinstance(event, Reasoning) else ""
                yield event
        if thinking:
            yield Thought({"reasoning_content": thinking}, self.name)

    def _wishes(self, request: ModelRequest) -> Wishes:
        mode = "enabled" if request.reasoning and not request.forces_tool else "disabled"
        return {**super()._wishes(request), "reasoning_effort": [], "thinking": [{"type": mode}]}

    def _response_format(self, schema: Any) -> Json | None:
        return {"type": "json_object"}

    def _assistant(self, parts: Sequence[Part]) -> Json:
        """It wants the field even on messages that it did not think about."""
        return {"reasoning_content": ""} | super()._assistant(parts)
