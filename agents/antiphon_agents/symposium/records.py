"""What a run of a symposium leaves behind."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from ..messages import ToolUse
from ..models.base import Usage

PhaseName = Literal["answer", "review", "revise", "report", "decompose", "research", "synthesize"]


@dataclass(frozen=True)
class Contribution:
    """One member's work in one phase. With an `error` there is no text."""

    member: str
    text: str
    seconds: float
    usage: Usage
    tools: tuple[ToolUse, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class Phase:
    name: PhaseName
    round: int
    seconds: float
    contributions: tuple[Contribution, ...]

    @property
    def label(self) -> str:
        return phase_label(self.name, self.round)

    @property
    def texts(self) -> dict[str, str]:
        return {each.member: each.text for each in self.contributions if not each.error}

    @property
    def usage(self) -> Usage:
        return sum((each.usage for each in self.contributions), Usage())


def phase_label(name: PhaseName, round: int) -> str:
    return f"{name} {round}" if round else name


@dataclass(frozen=True)
class Progress:
    """A phase has begun, or a member has finished its part in it."""

    phase: PhaseName
    round: int
    contribution: Contribution | None = None
    members: tuple[str, ...] = ()
    """Everyone who takes part in it."""


@dataclass(frozen=True)
class Report:
    answer: str
    consensus: str
    disagreement: str
    uncertainty: str
    evidence: str
    members_agree: bool
    spoken: str


@dataclass(frozen=True)
class SymposiumResult(Mapping[str, Any]):
    """Its fields can also be read as keys: `result["final"]`."""

    task: str
    initial_writeups: dict[str, str]
    review_rounds: list[dict[str, str]]
    reviews: dict[str, str]
    final_writeups: dict[str, str]
    organizer_result: Report | None
    final: str
    spoken: str
    disagreed: bool
    partial: bool
    shortfall: str | None
    """Why it is partial."""
    usage: Usage
    timings: dict[str, float]
    phases: tuple[Phase, ...]

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return (field.name for field in fields(self))

    def __len__(self) -> int:
        return len(fields(self))
