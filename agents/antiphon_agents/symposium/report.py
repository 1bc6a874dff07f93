"""The organizer's form, and the result that the phases add up to."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ..models.base import Usage
from .records import Phase, Report, SymposiumResult
from .stances import are_unanimous, conclusion, most_shared, plainly_differ, sentences

FIELDS = [field.name for field in fields(Report)]
HEADINGS = ("consensus", "disagreement", "uncertainty", "evidence")
CHARACTERS_PER_WORD = 4
LONGEST_SPOKEN_CHARACTERS = 400


def report_schema(max_words: int | None) -> dict[str, Any]:
    """The prompt explains the fields, since a small model copies a description as its answer."""
    limit = {"maxLength": max_words * CHARACTERS_PER_WORD} if max_words else {}
    properties = {
        name: {"type": "boolean"} if name == "members_agree" else {"type": "string", **limit}
        for name in FIELDS
    }
    return {
        "type": "object",
        "properties": properties,
        "required": FIELDS,
        "additionalProperties": False,
    }


def latest_writeups(phases: Sequence[Phase]) -> dict[str, str]:
    written = (phase.texts for phase in phases if phase.name in ("answer", "revise"))
    return {name: text for texts in written for name, text in texts.items()}


def review_rounds(phases: Sequence[Phase]) -> list[dict[str, str]]:
    return [phase.texts for phase in phases if phase.name == "review" and phase.texts]


def sum_up(task: str, phases: Sequence[Phase], shortfall: str | None) -> SymposiumResult:
    """With no report, the answer is the write-up whose conclusion most members share."""
    writeups, rounds = latest_writeups(phases), review_rounds(phases)
    reported = [text for phase in phases if phase.name == "report" for text in phase.texts.values()]
    report = Report(**json.loads(reported[0])) if reported else None
    texts = writeups.values()
    final = _as_text(report) if report else most_shared(texts)
    spoken = (report.spoken.strip() or report.answer) if report else conclusion(final)
    is_reconciled = bool(report and report.members_agree) and not plainly_differ(texts)
    timings = {phase.label: phase.seconds for phase in phases}
    return SymposiumResult(
        task=task,
        initial_writeups=phases[0].texts,
        review_rounds=rounds,
        reviews=rounds[-1] if rounds else {},
        final_writeups=writeups,
        organizer_result=report,
        final=final,
        spoken=two_sentences(spoken),
        disagreed=len(texts) > 1 and not (are_unanimous(texts) or is_reconciled),
        partial=shortfall is not None,
        shortfall=shortfall,
        usage=sum((phase.usage for phase in phases), Usage()),
        timings=timings | {"total": sum(timings.values())},
        phases=tuple(phases),
    )


def _as_text(report: Report) -> str:
    sections = {name.capitalize(): getattr(report, name).strip() for name in HEADINGS}
    return "\n\n".join([report.answer, *(f"{k}: {text}" for k, text in sections.items() if text)])


def two_sentences(text: str) -> str:
    spoken = textwrap.shorten(
        " ".join(sentences(text)[:2]), LONGEST_SPOKEN_CHARACTERS, placeholder=""
    )
    return f"{spoken}." if spoken[-1:].isalnum() else spoken
