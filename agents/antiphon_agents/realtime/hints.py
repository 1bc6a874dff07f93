"""Hints for a transcriber, in the fields that each kind of transcriber takes."""

import re
from collections.abc import Sequence
from typing import Any, Literal

HintStyle = Literal["keywords", "prompt", "language"]
"""`keywords`, `prompt` and `languages`; or `prompt` and `language`; or `language` alone."""

STYLES: dict[str, HintStyle] = {
    "gpt-transcribe": "keywords",
    "gpt-live-transcribe": "keywords",
    "gpt-realtime-whisper": "language",
}
LONGEST_PROMPT = 1024
"""A longer one fails the whole request, as does a keyword with `<`, `>` or a line break."""


def hint_style(model: str) -> HintStyle:
    """The name of a snapshot holds its model's, as that of a deployment often does."""
    return next((style for name, style in STYLES.items() if name in model.lower()), "prompt")


def hint_fields(
    style: HintStyle, vocabulary: Sequence[str], prompt: str, language: str | None
) -> dict[str, Any]:
    fields: dict[str, Any] = {"language": language}
    if style == "keywords":
        cleaned = (re.sub(r"[<>\s]+", " ", word).strip() for word in vocabulary)
        fields = {
            "keywords": list(filter(None, cleaned)),
            "prompt": prompt[:LONGEST_PROMPT],
            "languages": language and [language],
        }
    elif style == "prompt":
        fields["prompt"] = as_prompt(vocabulary, prompt)[:LONGEST_PROMPT]
    return {key: value for key, value in fields.items() if value}


def as_prompt(vocabulary: Sequence[str], prompt: str) -> str:
    """For a transcriber that takes only text. The terms come first, since the end may be cut."""
    return f"{', '.join(vocabulary)}. {prompt}".strip() if vocabulary else prompt.strip()
