"""A question for the panel or for research, worked on in the background, and what runs it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from ..knowledge.records import Recalled
from ..research.angles import Depth
from ..research.records import ResearchResult
from ..symposium.records import PhaseName, Progress, SymposiumResult
from ..thread import Thread

if TYPE_CHECKING:
    from .inquiry import Inquiry

Kind = Literal["symposium", "research"]
Result = SymposiumResult | ResearchResult | Recalled
Status = Literal["queued", "running", "completed", "failed", "cancelled"]
OPEN: tuple[Status, ...] = ("queued", "running")
AWAITED = "consultation:"
"""A thread has a note of this name, and an id, until its caller has heard the outcome."""


@dataclass(frozen=True)
class Consultation:
    id: str
    agent: str
    thread_id: str | None
    question: str
    background: str
    in_call: bool
    created_at: float
    status: Status = "queued"
    phase: PhaseName | None = None
    result: Result | None = None
    error: str | None = None
    kind: Kind = "symposium"
    depth: Depth | None = None
    entry_id: str | None = None
    """Of the knowledge that it recalled or led to."""

    @property
    def is_open(self) -> bool:
        return self.status in OPEN


@dataclass(frozen=True)
class ConsultationUpdate:
    """With no `progress`, it has been started or has ended."""

    consultation: Consultation
    progress: Progress | None = None


class Consultations(Protocol):
    async def start(self, inquiry: Inquiry) -> Consultation:
        """It has ended already if it was recalled. Raises BusyError if too many are waiting."""

    async def find(self, consultation_id: str) -> Consultation | None: ...

    async def cancel(self, consultation_id: str) -> None: ...

    def watching(
        self, thread_id: str, listener: Callable[[ConsultationUpdate], None]
    ) -> AbstractContextManager[None]: ...


def as_task(question: str, background: str) -> str:
    return f"{question}\n\nWhat was said before it:\n{background}" if background else question


def awaited_ids(thread: Thread) -> list[str]:
    return [key.removeprefix(AWAITED) for key in thread.notes if key.startswith(AWAITED)]


async def awaited(thread: Thread, consultation_service: Consultations) -> list[Consultation]:
    found = [
        await consultation_service.find(consultation_id) for consultation_id in awaited_ids(thread)
    ]
    wanted = (each for each in found if each and each.status != "cancelled")
    return sorted(wanted, key=lambda each: each.created_at)


def stop_awaiting(thread: Thread, consultation_id: str) -> None:
    thread.notes.pop(AWAITED + consultation_id, None)
    thread.note_state()
