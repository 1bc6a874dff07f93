"""What research leaves behind."""

from dataclasses import dataclass

from ..knowledge.records import Passage
from ..models.base import Usage
from ..symposium.records import Phase
from .angles import Kind


@dataclass(frozen=True)
class Retrieved:
    kind: Kind
    passage: Passage


@dataclass(frozen=True)
class Finding:
    angle: str
    text: str
    cited: tuple[Retrieved, ...]
    """Of what was retrieved for it. With none, it is not substantive."""


@dataclass(frozen=True)
class Score:
    convergence: float
    usage: float
    consistency: float
    novelty: float
    cross: float
    completeness: float
    total: float


@dataclass(frozen=True)
class ResearchResult:
    task: str
    final: str
    """Its numbers in brackets count the sources from 1."""
    spoken: str
    sources: tuple[Retrieved, ...]
    findings: tuple[Finding, ...]
    topic: str
    score: Score
    is_synthesized: bool
    partial: bool
    shortfall: str | None
    usage: Usage
    timings: dict[str, float]
    phases: tuple[Phase, ...]
