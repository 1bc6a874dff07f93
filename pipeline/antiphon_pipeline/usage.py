"""The tokens of a model that hears and speaks."""

from dataclasses import dataclass
from typing import Any, Self

from antiphon_agents.models.base import Usage


@dataclass(frozen=True)
class SpeechUsage(Usage):
    """These are parts of the input and output tokens."""

    heard_tokens: int = 0
    seen_tokens: int = 0
    cached_tokens: int = 0
    spoken_tokens: int = 0

    def with_response(self, usage: dict[str, Any], *, hit_limit: bool) -> Self:
        read = usage.get("input_token_details") or {}
        written = usage.get("output_token_details") or {}
        return type(self)(
            self.input_tokens + (usage.get("input_tokens") or 0),
            self.output_tokens + (usage.get("output_tokens") or 0),
            hit_limit,
            self.heard_tokens + (read.get("audio_tokens") or 0),
            self.seen_tokens + (read.get("image_tokens") or 0),
            self.cached_tokens + (read.get("cached_tokens") or 0),
            self.spoken_tokens + (written.get("audio_tokens") or 0),
        )
