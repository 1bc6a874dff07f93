"""One run of research: decompose, research in parallel, collect, synthesize."""

import asyncio
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import AntiphonError, ModelError, StorageError
from ..models.base import Usage
from ..runtime import current_runtime
from ..symposium.journal import Journal
from ..symposium.member_runner import MemberRunner, UtilityRunner
from ..symposium.phase_runner import Notify, PhaseLimits, PhaseRunner
from ..symposium.report import two_sentences
from . import prompts
from .angles import Angle, at_depth
from .records import Finding, ResearchResult, Retrieved
from .research import Research
from .researcher import CITATION, Researcher, numbers_in, read_finding
from .score import evidence_score
from .sources.base import Source

logger = logging.getLogger(__name__)

PLAN_SHARE, RESEARCH_SHARE = 0.2, 0.8
FEWEST_ANGLES, MOST_ANGLES = 2, 4
MOST_LIBRARIES, INDEXING_SECONDS = 5, 60
MARKUP = re.compile(r"(?m)^[ \t]*(?:[-*]|#+) |\*\*|`")
NOT_FOUND = "I could not find that in my sources."


@dataclass(frozen=True)
class _Plan:
    queries: dict[str, str]
    libraries: list[str]
    topic: str


class ResearchRun:
    def __init__(
        self,
        research: Research,
        sources: Sequence[Source],
        question: str,
        task: str,
        grace: float,
        notify: Notify,
        journal: Journal,
    ) -> None:
        """`task` is the question with its background."""
        self._research, self._sources, self._journal = research, sources, journal
        self._question, self._task = question, task
        limits = PhaseLimits(research.deadline, research.token_budget, grace)
        self._phase_runner = PhaseRunner(limits, 1, notify, journal)
        self._is_embedded = current_runtime().is_embedded(research.model)

    async def result(self, *, is_novel: bool) -> ResearchResult:
        plan = await self._decompose()
        await self._index_libraries(plan.libraries)
        sources: list[Retrieved] = []
        findings = await self._collect(angles := self._angles(plan), plan, sources)
        substantive = {each.angle: each.text for each in findings if each.cited}
        synthesis = await self._synthesize(substantive) if substantive else None
        final, spoken = synthesis or _as_they_are(substantive)
        final = CITATION.sub(
            lambda m: m[0] * all(0 < n <= len(sources) for n in numbers_in(m)), final
        )
        spoken = two_sentences(
            re.sub(r"(?<!\s)\s+(?=[.,;])", "", MARKUP.sub("", CITATION.sub("", spoken)))
        )
        phases, shortfall = self._phase_runner.phases, self._phase_runner.shortfall
        timings = {phase.label: phase.seconds for phase in phases}
        return ResearchResult(
            task=self._task,
            final=final,
            spoken=spoken,
            sources=tuple(sources),
            findings=tuple(findings),
            topic=next(iter(plan.libraries), plan.topic),
            score=await asyncio.to_thread(
                evidence_score, self._question, spoken, findings, len(angles), is_novel=is_novel
            ),
            is_synthesized=bool(synthesis),
            partial=shortfall is not None,
            shortfall=shortfall,
            usage=sum((phase.usage for phase in phases), Usage()),
            timings=timings | {"total": sum(timings.values())},
            phases=tuple(phases),
        )

    @property
    def _candidates(self) -> list[Angle]:
        research, kinds = self._research, {source.kind for source in self._sources}
        if research.depth != "auto":
            return at_depth(research.angles, research.depth)
        return [a for a in research.angles if kinds.intersection(a.sources)] or [*research.angles]

    async def _decompose(self) -> _Plan:
        """With no plan, the question is every angle's query. A small model's plan is worse."""
        written: dict[str, Any] = {"angles": [], "libraries": [], "topic": ""}
        if not self._is_embedded:
            prompt = prompts.plan(
                self._task, self._candidates, chooses=self._research.depth == "auto"
            )
            planner, form = (
                UtilityRunner("planner", prompts.PLAN, self._research.model),
                prompts.plan_form(self._candidates),
            )
            phase = await self._phase_runner.hold(
                "decompose", 0, {planner: prompt}, PLAN_SHARE, form
            )
            self._phase_runner.shortfall = None
            written = json.loads(phase.texts["planner"]) if phase.texts else written
        known = self._research.libraries
        named = [n for n in known if re.search(rf"(?i)(?<!\w){re.escape(n)}(?!\w)", self._question)]
        libraries = dict.fromkeys(
            name.strip().casefold() for name in (*named, *written["libraries"])
        )
        queries = {choice["name"]: choice["query"] for choice in written["angles"]}
        return _Plan(queries, [*filter(None, libraries)][:MOST_LIBRARIES], written["topic"])

    def _angles(self, plan: _Plan) -> list[Angle]:
        if self._research.depth != "auto":
            return self._candidates
        by_choice = sorted(self._candidates, key=lambda angle: angle.name not in plan.queries)
        return by_choice[: min(max(len(plan.queries), FEWEST_ANGLES), MOST_ANGLES)]

    async def _index_libraries(self, libraries: Sequence[str]) -> None:
        async def index(source: Source) -> None:
            try:
                if libraries and (index_libraries := getattr(source, "index_libraries", None)):
                    async with asyncio.timeout(seconds):
                        await index_libraries(libraries)
            except StorageError:
                raise
            except (AntiphonError, TimeoutError) as error:
                logger.warning("The docs of %s are not indexed: %r", ", ".join(libraries), error)

        seconds = min(INDEXING_SECONDS, (self._research.deadline or float("inf")) * PLAN_SHARE)
        await asyncio.gather(*map(index, self._sources))

    async def _collect(
        self, angles: Sequence[Angle], plan: _Plan, sources: list[Retrieved]
    ) -> list[Finding]:
        research, runners = self._research, dict[MemberRunner, str]()
        for angle in angles:
            query = f"{self._question} {plan.queries.get(angle.name, '')}".strip()
            model = (angle.secondary and research.secondary_model) or research.model
            runners[Researcher(angle, query, self._sources, model, self._journal)] = self._task
        self._phase_runner.quorum = max(1, len(runners) - 1)
        phase = await self._phase_runner.hold("research", 0, runners, RESEARCH_SHARE)
        if not phase.texts:
            reasons = " ".join(f"{each.member}: {each.error}" for each in phase.contributions)
            raise ModelError(f"No researcher finished. {reasons}")
        finished = (each for each in phase.contributions if not each.error)
        return [
            await asyncio.to_thread(read_finding, each, self._question, sources)
            for each in finished
        ]

    async def _synthesize(self, findings: dict[str, str]) -> tuple[str, str] | None:
        if not self._phase_runner.has_room(1):
            return None
        text = {"type": "string"} | ({"maxLength": 240} if self._is_embedded else {})
        helper = UtilityRunner("synthesizer", prompts.SYNTHESIZE, self._research.model)
        asked: dict[MemberRunner, str] = {helper: prompts.synthesize(self._task, findings)}
        phase = await self._phase_runner.hold(
            "synthesize", 0, asked, output=prompts.form(answer=text, spoken=text)
        )
        written = json.loads(phase.texts.get(helper.name, "{}"))
        answer = written.get("answer", "").strip()
        return (answer, written["spoken"].strip() or answer) if answer else None


def _as_they_are(findings: dict[str, str]) -> tuple[str, str]:
    listed = "\n\n".join(f"{angle}: {text}" for angle, text in findings.items())
    return listed or NOT_FOUND, next(iter(findings.values()), NOT_FOUND)
