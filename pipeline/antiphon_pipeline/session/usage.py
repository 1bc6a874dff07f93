"""The tokens of a model that hears and speaks."""

from dataclasses import astuple, dataclass, replace
from typing import Any, Self

from antiphon_agents.models.base import Usage


@dataclass(frozen=True)
class SpeechUsage(Usage):
    """These are parts of the input and output tokens."""

    heard_tokens: int = 0
    seen_tokens: int = 0
    cached_tokens: int = 0
    spoken_tokens: int = 0

    @classmethod
    def of_response(cls, response: dict[str, Any]) -> Self:
        usage = response.get("usage") or {}
        read = usage.get("input_token_details") or {}
        written = usage.get("output_token_details") or {}
        return cls(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            response.get("status") == "incomplete",
            read.get("audio_tokens") or 0,
            read.get("image_tokens") or 0,
            read.get("cached_tokens") or 0,
            written.get("audio_tokens") or 0,
        )

    def __add__(self, later: Usage) -> "SpeechUsage":
        pairs = zip(astuple(self), astuple(SpeechUsage(*astuple(later))), strict=True)
        return replace(SpeechUsage(*(a + b for a, b in pairs)), hit_limit=later.hit_limit)

    def without_output(self, counted: "SpeechUsage") -> "SpeechUsage":
        """What is left after an estimate of its output."""
        output = max(0, self.output_tokens - counted.output_tokens)
        spoken = min(output, max(0, self.spoken_tokens - counted.spoken_tokens))
        return replace(self, output_tokens=output, spoken_tokens=spoken)


class UnreportedUsage:
    """Tokens of work that has no reply to end, which the next reply reports with its own."""

    def __init__(self) -> None:
        self._total = SpeechUsage()

    def add(self, usage: Usage) -> None:
        self._total += usage

    def take(self) -> SpeechUsage:
        total, self._total = self._total, SpeechUsage()
        return total
