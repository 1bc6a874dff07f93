"""Who sits on a panel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from ..agent import Agent
from ..errors import ConfigError, suggest
from ..models.providers import ModelChoice
from ..options import checked
from ..tools.function import tool_name

if TYPE_CHECKING:
    from .team import Team

CHAT, EXECUTION = "ChatAgent", "ExecutionAgent"


@checked
@dataclass(frozen=True)
class Member:
    """docs/symposium.md describes each argument."""

    name: str
    role: str = ""
    _: KW_ONLY
    agent: str | Agent | Team = CHAT
    model: ModelChoice = None
    prompt: str = ""
    reviewer: bool = True
    use_web: bool = False
    temperature: float | None = None
    max_output_tokens: int | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ConfigError("A member needs a name.")
        if isinstance(self.agent, str) and self.agent not in (CHAT, EXECUTION):
            fix = suggest(self.agent, (CHAT, EXECUTION))
            raise ConfigError(f"{self.name} has an unknown kind of agent, {self.agent!r}. {fix}")

    def everyone(self) -> Iterator[Member]:
        """The member, and all of its team if it is one."""
        yield self
        if not isinstance(self.agent, str | Agent):
            for member in (self.agent.pi, *self.agent.members):
                yield from member.everyone()


def check_members(owner: str, members: Sequence[Member]) -> None:
    if not members:
        raise ConfigError(f"{owner} needs at least one member.")
    names = [tool_name(member.name) if member.name.isascii() else member.name for member in members]
    for member, name in zip(members, names, strict=True):
        if names.count(name) > 1:
            raise ConfigError(f"{owner} has two members named {member.name!r}. Rename one.")
