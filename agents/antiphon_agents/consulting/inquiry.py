"""The steps of any consultation: recall, then the panel or research, then learning."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prometheus_client import Counter

from ..errors import AntiphonError, StorageError
from ..knowledge.learning import Learner
from ..knowledge.lessons import Lessons
from ..knowledge.records import Recalled
from ..research.angles import Depth
from ..research.research import Research
from ..research.run import ResearchRun
from ..research.sources.gathering import gather_sources
from ..runtime import current_runtime
from ..symposium.journal import Journal
from ..symposium.phase_runner import Notify
from ..symposium.records import Progress
from ..symposium.run import GRACE_SECONDS, SymposiumRun
from ..symposium.symposium import CALL_DEFAULTS, as_consulted_by, read_task
from ..thread import Thread
from .consultation import Kind, Result, as_task
from .remembering import LAST_ENTRY, caller_of

if TYPE_CHECKING:
    from ..agent import Agent

logger = logging.getLogger(__name__)

_look_ups = Counter("antiphon_recall_attempts", "Questions for the panel or for research.")
_hits = Counter("antiphon_recall_hits", "Those that were answered from knowledge.")


async def _ignore(_: Progress) -> None:
    pass


@dataclass(frozen=True)
class Inquiry:
    agent: Agent
    kind: Kind
    question: str
    background: str = ""
    thread: Thread | None = None
    """With none, it is the operator who asks."""
    in_call: bool = False
    depth: Depth | None = None
    project: Path | None = None
    """For research that names none."""
    fresh: bool = False
    """To research it again, though it may be known."""

    def __post_init__(self) -> None:
        read_task(as_task(read_task(self.question), self.background))

    @property
    def task(self) -> str:
        return as_task(self.question.strip(), self.background)

    @property
    def research(self) -> Research:
        """With the agent's model where it has none, and with a waiting caller's deadline."""
        own = self.agent.research if isinstance(self.agent.research, Research) else Research()
        return replace(
            own,
            model=own.model or self.agent.model,
            depth=self.depth or own.depth,
            project=own.project or self.project,
            deadline=own.deadline or (CALL_DEFAULTS["deadline"] if self.in_call else None),
        )

    async def answer(self, notify: Notify = _ignore) -> tuple[Result, str | None]:
        """Every step, for someone who waits. It also gives the id of the entry, if there is one."""
        if recalled := await self.recall():
            return recalled, recalled.entry_id
        result = await self.conduct(notify, Journal())
        try:
            return result, await self.learn(result)
        except StorageError as error:
            logger.warning("Nothing can be learned. %s", error)
            return result, None

    async def recall(self) -> Recalled | None:
        """A knowledge base that fails only makes the answer slower."""
        self._note(None)
        _look_ups.inc()
        try:
            base = await current_runtime().knowledge()
            asked = self.agent.name, self.question, caller_of(self.thread)
            if self.fresh or not (entry := await base.recall(*asked)):
                return None
            await base.entries.note_use(entry.id)
        except AntiphonError as error:
            logger.warning("Nothing can be recalled. %s", error)
            return None
        self._note(entry.id)
        _hits.inc()
        return Recalled(
            entry.id, entry.answer, entry.spoken, entry.basis, entry.confidence, entry.evidence
        )

    async def conduct(self, notify: Notify = _ignore, journal: Journal | None = None) -> Result:
        agent, journal = self.agent, journal or Journal()
        if self.kind == "symposium":
            state: Mapping[str, Any] = self.thread.state if self.thread else {}
            panel = as_consulted_by(agent, in_call=self.in_call)
            return await SymposiumRun(panel, self.task, notify, journal, state).result()
        research, knowledge = self.research, await current_runtime().knowledge()
        await knowledge.library.follow(agent.name, agent.documents)
        sources = await gather_sources(research, knowledge.library, agent.name)
        grace = CALL_DEFAULTS["grace"] if self.in_call else GRACE_SECONDS
        run = ResearchRun(
            research, sources, self.question.strip(), self.task, grace, notify, journal
        )
        return await run.result(
            is_novel=not await knowledge.entries.answering(agent.name, self.question)
        )

    async def learn(self, result: Result) -> str | None:
        """After a StorageError or a crash it can be tried again, and adds nothing twice."""
        if isinstance(result, Recalled) or not self.agent.learn:
            return None
        is_panel = self.kind == "symposium"
        panel = as_consulted_by(self.agent, in_call=False) if is_panel else None
        model = (panel.organizer.model or panel.model) if panel else self.research.model
        try:
            base = await current_runtime().knowledge()
            lessons = Lessons(model, self.question.strip(), self.background)
            entry = await Learner(base, self.agent, lessons, self.thread).learn(result)
        except StorageError:
            raise
        except AntiphonError as error:
            logger.warning("Nothing can be learned. %s", error)
            return None
        self._note(entry.id if entry else None)
        return entry.id if entry else None

    def _note(self, entry_id: str | None) -> None:
        """So that the caller can say what they think of it."""
        if self.thread and self.thread.notes.get(LAST_ENTRY) != entry_id:
            self.thread.notes[LAST_ENTRY] = entry_id
            self.thread.note_state()
