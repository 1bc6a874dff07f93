"""What is retrieved, and what is learned from it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ..messages import ValidText
from ..phone import identifies_caller

Status = Literal["pending", "active", "retired"]
Basis = Literal["sources", "consensus"]
Verdict = Literal["correct", "partial", "incorrect"]

OPERATOR = "operator"


def caller_in(thread_id: str, state: Mapping[str, Any]) -> str:
    """The same over all of a caller's threads, if their state says who they are."""
    number = str(state.get("caller_number"))
    return str(state.get("caller_id") or (number if identifies_caller(number) else thread_id))


@dataclass(frozen=True)
class Passage(ValidText):
    """Text that a source gave for a query."""

    source: str
    """The document or repository, by a name that a caller may be told."""
    text: str
    _: KW_ONLY
    place: str = ""
    """Within the source: a heading, a page or a file."""
    location: str = ""
    """The path or URL."""
    version: str = ""
    """Of a document or a local file, to tell when it has changed."""

    @property
    def label(self) -> str:
        return f"{self.source}, {self.place}" if self.place else self.source


@dataclass(frozen=True)
class Entry:
    id: str
    agent: str
    question: str
    """For a quotation that answers a caller, the place in the document that it is from."""
    topic: str
    mistake: str
    """What the model answered on its own."""
    answer: str
    spoken: str
    evidence: tuple[Passage, ...]
    basis: Basis
    first_confidence: float
    confidence: float
    status: Status
    created_at: float
    question_key: str
    """Of the question that it answers."""
    thread_id: str | None = None
    """Of the caller who asked, with which it is deleted. None if the operator asked."""
    expires_at: float | None = None
    retired_because: str | None = None
    uses: int = 0
    last_used_at: float | None = None
    objections: int = 0
    """Callers who have found fault with it since the operator last judged it."""


@dataclass(frozen=True)
class Recalled:
    """The result of a consultation that needed no panel and no research."""

    entry_id: str
    final: str
    spoken: str
    basis: Basis
    confidence: float
    sources: tuple[Passage, ...]
    partial: bool = False
