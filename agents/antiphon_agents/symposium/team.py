"""A lead and its specialists."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path

from ..agent import Agent
from ..environment import user_path
from ..errors import ModelError
from ..models.providers import ModelChoice
from ..options import checked
from ..runtime import run_blocking
from ..tools.web import Web
from .journal import Journal
from .member_runner import MemberDefaults, MemberRunner
from .members import Member, check_members
from .metered_run import MeteredRun
from .records import Contribution
from .symposium import Question, read_task

LEAD = Member("pi", "Principal investigator")


@checked
@dataclass(eq=False)
class Team:
    """The lead, `pi`, hands subtasks to the members and gives one answer."""

    name: str
    members: Sequence[Member]
    _: KW_ONLY
    pi: Member = LEAD
    description: str = ""
    model: ModelChoice = None

    def __post_init__(self) -> None:
        check_members(self.name, self.members)

    @classmethod
    def from_yaml(cls, file: str | Path, *, agents: Iterable[Agent] = ()) -> "Team":
        from ..config.panels import PanelReader

        return PanelReader(user_path(file), agents).read_team()

    def invoke(self, task: Question) -> Contribution:
        return run_blocking(partial(self.ainvoke, task))

    async def ainvoke(self, task: Question) -> Contribution:
        """The answer's `text`, with the `usage` of all and the `tools` that show who did what."""
        runner = MemberRunner(Member(self.name, agent=self), MemberDefaults(None, Web()))
        answer = await MeteredRun(runner, "answer", Journal(), lambda: True).make(read_task(task))
        if answer.error:
            raise ModelError(answer.error)
        return answer
