"""A consultation for somebody who reads: its progress and its result."""

import textwrap

from ..knowledge.records import Recalled
from ..research.records import ResearchResult
from ..symposium.records import Progress, SymposiumResult
from ..symposium.stances import conclusion
from .consultation import Result
from .telling import with_sources_listed

HEADINGS = {
    "answer": "Each member answers alone",
    "review": "Each reviews all of the write-ups",
    "revise": "Each revises its own",
    "report": "The organizer reports",
    "decompose": "Planning the research",
    "research": "Researching",
    "synthesize": "Combining the findings",
}


def progress_line(progress: Progress) -> str:
    if not (part := progress.contribution):
        return HEADINGS[progress.phase] + (
            f", round {progress.round}" if progress.round > 1 else ""
        )
    gists = dict.fromkeys(("review", "research"), part.text)
    gists |= dict.fromkeys(("answer", "revise"), conclusion(part.text))
    gist = part.error or gists.get(progress.phase, "done")
    return f"  {part.member}, {part.seconds:.1f} s: {textwrap.shorten(gist, 100)}"


def in_writing(result: Result, entry_id: str | None) -> str:
    notes = []
    if isinstance(result, Recalled):
        basis = "from sources" if result.basis == "sources" else "by a panel's consensus"
        notes.append(
            f"Recalled from {entry_id}, learned {basis}. Confidence: {result.confidence:.2f}."
        )
    else:
        notes += ["The members did not all agree."] * (
            isinstance(result, SymposiumResult) and result.disagreed
        )
        notes += [f"This is partial. {result.shortfall}"] * result.partial
        if isinstance(result, ResearchResult):
            notes.append(f"Evidence score: {result.score.total:.2f}.")
        notes += [f"Kept as {entry_id}."] * bool(entry_id)
    return "\n\n".join([with_sources_listed(result), *notes])
