"""A symposium's definition, and the ways to run it."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..agent import Agent
from ..environment import user_path
from ..errors import ConfigError, InputError
from ..models.providers import ModelChoice
from ..options import checked
from ..runtime import current_runtime, run_blocking
from ..tools.web import Search, Web
from .journal import Journal
from .member_runner import MemberDefaults, MemberRunner
from .members import Member, check_members
from .records import Progress, SymposiumResult
from .run import SymposiumRun

logger = logging.getLogger(__name__)

CALL_DEFAULTS: dict[str, Any] = {"deadline": 120, "grace": 10, "early_finish": True}
LONGEST_TASK_CHARACTERS = 100_000
TOKENS_PER_WORD = 2.5
ORGANIZER = Member("organizer", "Symposium organizer")

Question = str | Mapping[str, Any]
Listener = Callable[[Progress], object]


@checked
@dataclass(eq=False)
class Symposium:
    """docs/symposium.md describes each argument."""

    name: str
    members: Sequence[Member]
    _: KW_ONLY
    organizer: Member = ORGANIZER
    group: str = "default"
    description: str = ""
    model: ModelChoice = None
    revision_rounds: int = 1
    deadline: float | None = None
    quorum: int | None = None
    grace: float | None = None
    token_budget: int | None = None
    early_finish: bool | None = None
    max_words: int | None = None
    search: Search = None
    allow_private_urls: bool = False

    def __post_init__(self) -> None:
        check_members(self.name, self.members)
        self.revision_rounds = max(1, self.revision_rounds)
        if self.quorum and self.quorum > len(self.members):
            raise ConfigError(f"The quorum can be at most the {len(self.members)} members.")
        for name in ("deadline", "quorum", "token_budget", "max_words"):
            if (limit := getattr(self, name)) is not None and not limit > 0:
                raise ConfigError(f"{name} must be above 0, or left out.")

    @classmethod
    def from_yaml(cls, file: str | Path, *, agents: Iterable[Agent] = ()) -> "Symposium":
        """`agents` are the application's, which members may name."""
        from ..config.panels import PanelReader

        return PanelReader(user_path(file), agents).read_symposium()

    @classmethod
    def load(
        cls, name: str, group: str = "default", *, agents: Iterable[Agent] = ()
    ) -> "Symposium":
        """One that was saved in the data folder."""
        from ..config.saved_panels import saved_file

        return cls.from_yaml(saved_file(group, name), agents=agents)

    def save(self, file: str | Path | None = None) -> Path:
        """As YAML, by default in the data folder under its group and name."""
        from ..config.saved_panels import save

        return save(self, user_path(file) if file else None)

    def invoke(self, task: Question, *, on_progress: Listener | None = None) -> SymposiumResult:
        return run_blocking(partial(self.ainvoke, task, on_progress=on_progress))

    async def ainvoke(
        self, task: Question, *, on_progress: Listener | None = None
    ) -> SymposiumResult:
        """Raises ModelError only if no member answers at all."""

        async def notify(progress: Progress) -> None:
            try:
                if on_progress:
                    on_progress(progress)
            except Exception:
                logger.exception("A listener of the symposium %s failed", self.name)

        return await SymposiumRun(self, read_task(task), notify, Journal(), {}).result()

    @property
    def room(self) -> MemberDefaults:
        tokens = self.max_words and round(self.max_words * TOKENS_PER_WORD)
        return MemberDefaults(self.model, Web(self.search, self.allow_private_urls), tokens)


def read_task(given: Question) -> str:
    task = given.get("task") if isinstance(given, Mapping) else given
    if not isinstance(task, str) or not task.strip():
        raise InputError("The question is empty.")
    if len(task) > LONGEST_TASK_CHARACTERS:
        raise InputError(f"A question may have at most {LONGEST_TASK_CHARACTERS:,} characters.")
    return task.strip()


def as_consulted_by(agent: Agent, *, in_call: bool) -> Symposium:
    """With the agent's model where it has none, and with a waiting caller's defaults."""
    if not (symposium := agent.symposium):
        raise InputError(f"The agent {agent.name} has no symposium.")
    defaults: dict[str, Any] = {"model": agent.model} | (CALL_DEFAULTS if in_call else {})
    unset = {key: value for key, value in defaults.items() if getattr(symposium, key) is None}
    return replace(symposium, **unset)


async def load_models(symposium: Symposium) -> None:
    """Ahead of the first question, so that a wrong name or a missing key shows at once."""
    runtime, room = current_runtime(), symposium.room
    for member in (*symposium.members, symposium.organizer):
        for choice in MemberRunner(member, room).models:
            await runtime.load(runtime.model(choice))
        if any(each.use_web for each in member.everyone()) and not room.web.can_search:
            logger.warning("%s can fetch pages but not search. Set `search`.", member.name)
