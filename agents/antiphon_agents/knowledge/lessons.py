"""What a consultation's result could teach: an answer that is verified."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from ..models.providers import ModelChoice
from ..research.records import ResearchResult
from ..research.researcher import CITATION
from ..runtime import current_runtime
from ..symposium.journal import Journal
from ..symposium.member_runner import UtilityRunner
from ..symposium.metered_run import MeteredRun
from ..symposium.records import Contribution, SymposiumResult
from ..symposium.stances import are_unanimous, conclusion, stance
from .records import Basis, Passage
from .support import has_particulars, is_singled_out, quotation, share_within, supporting, text_of

SOURCED, PER_SCORE, CONSENSUS = 0.7, 0.2, 0.55
TIMELESS_TOOLS = ("run_python",)
MOST_EVIDENCE = 6


class NotKept(Exception):
    pass


@dataclass(frozen=True)
class Lesson:
    answer: str
    spoken: str
    topic: str
    basis: Basis
    confidence: float
    evidence: Sequence[Passage] = ()
    mistake: str | None = None
    conclusions: Sequence[str] = ()
    """Of a panel's members."""
    is_quotation: bool = False
    """All of its text is copied from the operator's documents. No model wrote any of it."""


class Lessons:
    def __init__(self, model: ModelChoice, question: str, background: str) -> None:
        """The embedded model is too weak to judge."""
        self.model, self.can_judge = model, not current_runtime().is_embedded(model)
        self.question, self.background = question, background

    async def from_research(self, result: ResearchResult) -> Lesson:
        """The asker's project is not the next asker's, so it is no evidence."""
        retrieved = [each.passage for each in result.sources if each.kind != "project"]
        claim = retrieved, result.spoken, self.question
        evidence = await asyncio.to_thread(supporting, *claim, closely=not self.can_judge)
        if not (result.is_synthesized and evidence):
            raise NotKept("no retrieved passage supports its answer")
        answer = await asyncio.to_thread(self._fullest_answer, result, retrieved)
        if answer != result.spoken:
            evidence = [*dict.fromkeys([*evidence, *retrieved])]
        topic = result.topic or _topic_of(evidence[0])
        confidence = SOURCED + PER_SCORE * result.score.total
        return Lesson(answer, result.spoken, topic, "sources", confidence, evidence[:MOST_EVIDENCE])

    def as_quotation(self, lesson: Lesson, found: Sequence[Passage]) -> Lesson | None:
        """In a document's words. `found` is what the documents give for the question alone.

        Where the conversation could have settled which passage is meant, or no model can check
        that the question is complete by itself, the question has to single the passage out.
        """
        is_doubtful = self.background or not self.can_judge
        for passage in (each for each in found if each in lesson.evidence):
            text = quotation(passage, lesson.spoken, self.question, closely=not self.can_judge)
            if text and (not is_doubtful or is_singled_out(passage, found, self.question)):
                topic, confidence = _topic_of(passage), lesson.confidence
                return Lesson(
                    text, text, topic, "sources", confidence, [passage], is_quotation=True
                )
        return None

    def _fullest_answer(self, result: ResearchResult, retrieved: list[Passage]) -> str:
        """The long one, if the passages bear that out too."""
        final = re.sub(r"(?<! ) +(?=[.,;]|$)", "", CITATION.sub("", result.final))
        known = "\n".join([self.question, *map(text_of, retrieved[:MOST_EVIDENCE])])
        is_borne_out = (
            self.can_judge
            and len(retrieved) == len(result.sources)
            and has_particulars(known, final)
            and share_within(known, final) >= 0.5
        )
        return max(result.spoken, final if is_borne_out else "", key=len)

    def from_panel(self, result: SymposiumResult) -> Lesson:
        revised = [phase.texts for phase in result.phases if phase.name == "revise"]
        writeups = list(revised[-1].values()) if revised else []
        may_agree = are_unanimous(writeups) or (self.can_judge and not result.disagreed)
        if result.partial or len(writeups) < 2 or not may_agree:
            raise NotKept("no revised answers agree")
        uses = (
            use for phase in result.phases for each in phase.contributions for use in each.tools
        )
        if any(use.name not in TIMELESS_TOOLS for use in uses):
            raise NotKept("its answer rests on live tool results")
        first = next(iter(result.initial_writeups.values()))
        if stance(first) in map(stance, writeups):
            raise NotKept("the first answer was right")
        report = result.organizer_result
        answer = report.answer if report else conclusion(result.final)
        lesson = Lesson(answer, result.spoken, "", "consensus", CONSENSUS, mistake=first)
        return replace(lesson, conclusions=[*map(conclusion, writeups)])


def _topic_of(passage: Passage) -> str:
    return PurePath(passage.source).stem


async def ask(helper: UtilityRunner, prompt: str, output: Any = None) -> Contribution:
    """Its text is empty if the model fails."""
    return await MeteredRun(helper, "learn", Journal(), lambda: True).make(prompt, output)
