"""What a consultation's result could teach: an answer that is verified, and nobody's own."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from ..consulting.consultation import as_task
from ..models.providers import ModelChoice
from ..research.records import ResearchResult
from ..research.researcher import CITATION
from ..runtime import current_runtime
from ..symposium.effort import Effort
from ..symposium.journal import Journal
from ..symposium.records import Contribution, SymposiumResult
from ..symposium.seat import Clerk
from ..symposium.stances import are_unanimous, conclusion, stance
from .privacy import FULL_NAME, is_general, repeats, subject_of, told_in
from .records import Basis, Passage
from .sameness import concepts
from .support import has_particulars, share_within, supporting, text_of

SOURCED, PER_SCORE, CONSENSUS = 0.7, 0.2, 0.55
TIMELESS_TOOLS = ("run_python",)
QUESTION_TOKENS, MOST_EVIDENCE = 200, 6
NOT_GENERAL = "its question is personal, or not complete by itself"
REWRITE = (
    "Write the question again as one short sentence that anybody might ask, complete by itself. "
    "Leave out the asker's personal details and claims. Give only that sentence."
)


class NotKept(Exception):
    pass


@dataclass(frozen=True)
class Lesson:
    question: str
    answer: str
    spoken: str
    topic: str
    basis: Basis
    confidence: float
    evidence: Sequence[Passage] = ()
    mistake: str | None = None
    conclusions: Sequence[str] = ()
    """Of a panel's members."""

    @property
    def public(self) -> str:
        return "\n".join([self.question, *map(text_of, self.evidence)])


class Lessons:
    def __init__(self, model: ModelChoice, question: str, background: str) -> None:
        """The embedded model is too weak to judge."""
        self.model, self.can_judge = model, not current_runtime().is_embedded(model)
        self.task = as_task(question, background)
        self._question, self._background = question, background

    async def from_research(self, result: ResearchResult) -> Lesson:
        """The asker's project is not the next asker's, so it is no evidence."""
        retrieved = [each.passage for each in result.sources if each.kind != "project"]
        claim = retrieved, result.spoken, self._question
        evidence = await asyncio.to_thread(supporting, *claim, closely=not self.can_judge)
        if not (result.is_synthesized and evidence):
            raise NotKept("no retrieved passage supports its answer")
        backing = "\n".join(map(text_of, evidence))
        question = await self._general_question(backing, result.spoken)
        answer = await asyncio.to_thread(self._fullest_answer, result, retrieved, question)
        if answer != result.spoken:
            evidence = [*dict.fromkeys([*evidence, *retrieved])]
        topic = result.topic or PurePath(evidence[0].source).stem
        confidence = SOURCED + PER_SCORE * result.score.total
        return Lesson(
            question, answer, result.spoken, topic, "sources", confidence, evidence[:MOST_EVIDENCE]
        )

    async def _general_question(self, evidence: str, answer: str) -> str:
        """The caller's own, unless it says more than the evidence or leans on what came before."""
        question, known = self._question, await asyncio.to_thread(concepts, evidence)
        is_plain = len(subject_of(question) - set(known)) <= 1 and is_general(question)
        if not is_plain or repeats(answer, self._background, question):
            if not self.can_judge:
                raise NotKept(NOT_GENERAL)
            editor = Clerk("editor", REWRITE, self.model, QUESTION_TOKENS)
            question = (await ask(editor, self.task)).text
        if not (is_general(question) and has_particulars(evidence, question)):
            raise NotKept(NOT_GENERAL)
        return question

    def _fullest_answer(
        self, result: ResearchResult, retrieved: list[Passage], question: str
    ) -> str:
        """The long one, if the passages bear that out too."""
        final = re.sub(r"(?<! ) +(?=[.,;]|$)", "", CITATION.sub("", result.final))
        known = "\n".join([question, *map(text_of, retrieved[:MOST_EVIDENCE])])
        is_borne_out = (
            self.can_judge
            and len(retrieved) == len(result.sources)
            and has_particulars(known, final)
            and share_within(known, final) >= 0.5
            and not repeats(final, self.task, known)
        )
        return max(result.spoken, final if is_borne_out else "", key=len)

    def from_panel(self, result: SymposiumResult) -> Lesson:
        """With no passage to go by, anything that the caller told it may have shaped its answer."""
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
        first, question = next(iter(result.initial_writeups.values())), self._question
        if stance(first) in map(stance, writeups):
            raise NotKept("the first answer was right")
        if not is_general(question) or (FULL_NAME.search(question) and not self.can_judge):
            raise NotKept(NOT_GENERAL)
        report = result.organizer_result
        answer = report.answer if report else conclusion(result.final)
        if told_in(self._background) or repeats(f"{result.spoken} {answer}", self.task, question):
            raise NotKept("its answer may rest on what the caller said")
        lesson = Lesson(question, answer, result.spoken, "", "consensus", CONSENSUS)
        mistake = None if repeats(first, self.task, question) else first
        return replace(lesson, mistake=mistake, conclusions=[*map(conclusion, writeups)])


async def ask(clerk: Clerk, prompt: str, output: Any = None) -> Contribution:
    """Its text is empty if the model fails."""
    return await Effort(clerk, "learn", Journal(), lambda: True).make(prompt, output)
