"""What a caller is told about the panel, and what the thread keeps of its answer."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from ..errors import ConfigError, suggest
from ..messages import Message, ToolCall, ToolResult
from ..symposium.records import SymposiumResult
from ..symposium.stances import conclusion
from .consultation import Consultation

CONSULT = "consult"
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
}
QUOTED_CHARACTERS = 160
KEPT_CHARACTERS = 1500


def with_defaults(phrases: Mapping[str, str] | None) -> dict[str, str]:
    for key in (phrases or {}).keys() - PHRASES.keys():
        raise ConfigError(f"`panel_phrases` has no phrase {key!r}. {suggest(key, PHRASES)}")
    return PHRASES | dict(phrases or {})


def announcement(
    consultation: Consultation, phrases: Mapping[str, str], *, again: bool, remind: bool
) -> str:
    """The caveats come before the answer, so that nobody hears it without them."""
    question = _clipped(consultation.question, QUOTED_CHARACTERS)
    question += "?" if question[-1:].isalnum() else ""
    lines = [phrases["asked"].replace("{question}", question)] if remind and not again else []
    if not (result := consultation.result):
        return " ".join([*lines, phrases["failed"]])
    lines.append(phrases["again" if again else "news"])
    lines += [phrases[caveat] for caveat in ("disagreed", "partial") if result[caveat]]
    return " ".join([*lines, result.spoken])


def digest(result: SymposiumResult) -> str:
    """For the agent's model, to answer "why?" and "who disagreed?"."""
    lines = [f"The panel's answer: {result.spoken}"]
    lines += [f"It is partial. {result.shortfall}"] if result.partial else []
    for name, writeup in result.final_writeups.items():
        lines.append(f"{name} concluded: {_clipped(conclusion(writeup), QUOTED_CHARACTERS)}")
    lines += [_clipped(part, KEPT_CHARACTERS) for part in result.final.split("\n\n") if part]
    return "\n".join(lines)


def as_messages(consultation: Consultation) -> list[Message]:
    """A tool's result and not a system message, since pages from the web may have shaped it."""
    result, arguments = consultation.result, {"question": consultation.question}
    call = ToolCall(consultation.id, CONSULT, json.dumps(arguments, ensure_ascii=False))
    output = ToolResult(call.id, digest(result) if result else "The panel failed.", not result)
    return [
        replace(Message("assistant", (call,), name=consultation.agent), id=f"{call.id}_call"),
        replace(Message("tool", (output,), name=CONSULT), id=f"{call.id}_result"),
    ]


def _clipped(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else re.sub(r" \S*$", "", text[:characters])
