"""Entries as files, for people and for training."""

import json
import re
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

from .records import Entry

if TYPE_CHECKING:
    from .entries import Entries

Format = Literal["jsonl", "markdown", "training"]
PAGE = 200
BY_CONSENSUS = "No source was retrieved. A panel agreed on this after reviewing one another."


async def export(
    entries: "Entries", form: Format, agent: str, topic: str | None
) -> AsyncIterator[str]:
    """The active ones, newest first."""
    before = None
    while page := await entries.page(PAGE, before, agent=agent, topic=topic, status="active"):
        yield "".join(map(WRITERS[form], page))
        before = page[-1].created_at, page[-1].id


def describe(entry: Entry) -> dict[str, Any]:
    evidence = [
        {k: v for k, v in asdict(each).items() if k != "version"} for each in entry.evidence
    ]
    hidden = "first_confidence", "question_key", "thread_id"
    shown = {k: v for k, v in vars(entry).items() if k not in hidden}
    more = {"session_id": entry.thread_id, "flagged": entry.objections > 0}
    return shown | more | {"evidence": evidence}


def _line(**fields: Any) -> str:
    return json.dumps(fields) + "\n"


def _jsonl(entry: Entry) -> str:
    return _line(
        question=entry.question,
        library=entry.topic,
        mistake=entry.mistake,
        correct=entry.answer,
        confidence=entry.confidence,
        evidence=[{"source": each.label, "text": each.text} for each in entry.evidence],
        basis=entry.basis,
    )


def _training(entry: Entry) -> str:
    if not entry.mistake:  # a quotation, which has neither a prompt nor a rejected answer
        return ""
    reasoning = "\n\n".join(f"{each.label}: {each.text}" for each in entry.evidence) or BY_CONSENSUS
    return _line(
        prompt=entry.question, chosen=entry.answer, rejected=entry.mistake, reasoning=reasoning
    )


def _markdown(entry: Entry) -> str:
    parts = [
        f"## {_inline(entry.question)}",
        f"Topic: {_inline(entry.topic)}. Confidence: {entry.confidence:.2f}.",
    ]
    parts += ["**Correct**", _quoted(entry.answer)]
    parts += ["**The model alone**", _quoted(entry.mistake)] if entry.mistake else []
    for passage in entry.evidence:
        parts += [f"**Evidence: {_inline(passage.label)}**", _quoted(passage.text)]
    return "\n\n".join([*parts, *[BY_CONSENSUS] * (not entry.evidence), ""])


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#&|~]", r"\\\g<0>", " ".join(text.split()))


def _quoted(text: str) -> str:
    return "\n".join(f"> {_inline(line)}".rstrip() for line in text.splitlines())


WRITERS = {"jsonl": _jsonl, "markdown": _markdown, "training": _training}
