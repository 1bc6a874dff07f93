"""What a caller is told about a consultation, and what the thread keeps of its answer."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import urlsplit

from ..errors import ConfigError, suggest
from ..knowledge.records import Passage, Recalled
from ..messages import Message, ToolCall, ToolResult
from ..research.records import ResearchResult
from ..symposium.records import SymposiumResult
from ..symposium.stances import conclusion
from .consultation import Consultation, Kind, Result

CONSULT, RESEARCH = "consult", "research"
TOOLS = {"symposium": CONSULT, "research": RESEARCH}
PHRASES = {
    "started": "I'll ask the panel, and tell you when it has an answer.",
    "what_question": "What shall I ask the panel?",
    "busy": "The panel is too busy for another question just now.",
    "queued": "Your question is waiting for its turn with the panel.",
    "answer": "The members are still working out their answers.",
    "review": "The members have answered, and are checking one another.",
    "revise": "The members are revising their answers.",
    "report": "The panel is summing up.",
    "ready": "The panel has finished.",
    "none": "The panel is not working on anything for you.",
    "cancelled": "All right, I've called off the panel.",
    "news": "The panel has an answer.",
    "again": "Back to the panel's answer.",
    "asked": "You asked: {question}",
    "disagreed": "The members did not all agree.",
    "partial": "They did not get to finish, so this is provisional.",
    "failed": "Sorry, the panel could not answer your question.",
    "research_started": "I'll look into that, and tell you what I find.",
    "research_what_question": "What shall I look into?",
    "research_busy": "I cannot look into another question just now.",
    "research_queued": "Your question is waiting for its turn.",
    "decompose": "I'm working out where to look.",
    "research": "I'm still reading.",
    "synthesize": "I'm summing up what I found.",
    "research_ready": "I have finished looking into it.",
    "research_cancelled": "All right, I've stopped looking into it.",
    "research_news": "I have looked into it.",
    "research_again": "Back to what I found.",
    "research_partial": "I did not get to finish, so this is provisional.",
    "research_failed": "Sorry, I could not look into your question.",
    "source": "That is from {source}.",
    "rated": "Thank you, I've noted that.",
}
QUOTED_CHARACTERS = 160
KEPT_CHARACTERS = 1500


def with_defaults(phrases: Mapping[str, str] | None) -> dict[str, str]:
    for key in (phrases or {}).keys() - PHRASES.keys():
        raise ConfigError(f"`panel_phrases` has no phrase {key!r}. {suggest(key, PHRASES)}")
    return PHRASES | dict(phrases or {})


def phrases_for(kind: Kind, phrases: Mapping[str, str]) -> dict[str, str]:
    """Research has its own wherever the usual one speaks of the panel."""
    return {key: phrases.get(f"{kind}_{key}", phrase) for key, phrase in phrases.items()}


def announcement(
    consultation: Consultation, phrases: Mapping[str, str], *, again: bool, remind: bool
) -> str:
    """The caveats come before the answer, so that nobody hears it without them."""
    phrases = phrases_for(consultation.kind, phrases)
    question = _clipped(consultation.question, QUOTED_CHARACTERS)
    question += "?" if question[-1:].isalnum() else ""
    lines = [phrases["asked"].replace("{question}", question)] if remind and not again else []
    if not (result := consultation.result):
        return " ".join([*lines, phrases["failed"]])
    lines.append(phrases["again" if again else "news"])
    lines += [
        phrases[caveat] for caveat in ("disagreed", "partial") if getattr(result, caveat, False)
    ]
    return " ".join([*lines, with_source(result.spoken, result, phrases)])


def sources_of(result: Result) -> list[Passage]:
    if isinstance(result, ResearchResult):
        return [each.passage for each in result.sources]
    return list(result.sources) if isinstance(result, Recalled) else []


def with_source(answer: str, result: Result, phrases: Mapping[str, str]) -> str:
    if not (sources := sources_of(result)):
        return answer
    cited = (
        re.search(r"(?<!\w)\[([1-9]\d?)\]", result.final)
        if isinstance(result, ResearchResult)
        else None
    )
    source = sources[min(int(cited[1]), len(sources)) - 1 if cited else 0].source
    name = urlsplit(source).hostname if "://" in source else PurePath(source).stem
    credit = phrases["source"].replace("{source}", re.sub("[_-]", " ", name or source))
    return f"{answer} {credit}".strip()


def with_sources_listed(result: Result) -> str:
    listed = (f"[{number}] {each.label}" for number, each in enumerate(sources_of(result), 1))
    return "\n\n".join(filter(None, [result.final, "\n".join(listed)]))


def digest(result: Result) -> str:
    """For the agent's model, to answer "why?", "who disagreed?" and "where does it say so?"."""
    if isinstance(result, Recalled):
        return f"Known already, by {result.basis}: {with_sources_listed(result)}"
    is_panel = isinstance(result, SymposiumResult)
    lines = [
        f"The panel's answer: {result.spoken}" if is_panel else f"Research found: {result.spoken}"
    ]
    lines += ["It is partial."] * result.partial  # the shortfall quotes errors, for the operator
    if isinstance(result, SymposiumResult):
        for name, writeup in result.final_writeups.items():
            lines.append(f"{name} concluded: {_clipped(conclusion(writeup), QUOTED_CHARACTERS)}")
    parts = with_sources_listed(result).split("\n\n")
    return "\n".join([*lines, *(_clipped(part, KEPT_CHARACTERS) for part in parts if part)])


def failure(kind: Kind) -> str:
    return f"The {kind} failed."


def as_messages(consultation: Consultation) -> list[Message]:
    """A tool's result and not a system message, since pages from the web may have shaped it."""
    result, arguments = consultation.result, {"question": consultation.question}
    call = ToolCall(
        consultation.id, TOOLS[consultation.kind], json.dumps(arguments, ensure_ascii=False)
    )
    output = ToolResult(
        call.id, digest(result) if result else failure(consultation.kind), not result
    )
    return [
        replace(Message("assistant", (call,), name=consultation.agent), id=f"{call.id}_call"),
        replace(Message("tool", (output,), name=call.name), id=f"{call.id}_result"),
    ]


def _clipped(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else re.sub(r" \S*$", "", text[:characters])
