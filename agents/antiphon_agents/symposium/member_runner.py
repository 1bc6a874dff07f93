"""A member at work: the agent that it amounts to, with its tools."""

import copy
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from ..agent import Agent
from ..errors import ModelError
from ..events import Failure, Reply
from ..messages import ToolCall, ToolResult, ToolUse
from ..models.providers import ModelChoice
from ..schemas import OutputSchema
from ..thread import Thread
from ..tools.function import Tool, tool_name
from ..tools.sandbox import Workspace
from ..tools.toolbox import Toolbox
from ..tools.web import Web
from . import prompts
from .members import EXECUTION, Member

MODEL_TIMEOUT_SECONDS = 120
SUBTASK_SECONDS = 900


@dataclass(frozen=True)
class MemberDefaults:
    """What the members of one run inherit."""

    model: ModelChoice
    web: Web
    max_output_tokens: int | None = None
    state: Mapping[str, Any] = field(default_factory=dict)


class MemberRunner:
    """Every answer is on a thread of its own, so a member sees only what it is given."""

    def __init__(self, member: Member, room: MemberDefaults) -> None:
        self.name, self.reviews = member.name, member.reviewer
        self._specialists: list[MemberRunner] = []
        while not isinstance(team := member.agent, str | Agent):
            room = replace(room, model=member.model or team.model or room.model)
            self._specialists += [MemberRunner(specialist, room) for specialist in team.members]
            brief = " ".join(filter(None, [member.role, team.description, member.prompt]))
            member = replace(team.pi, prompt=f"{brief} {team.pi.prompt}".strip())
        self._member, self._room = member, room
        self._workspace = Workspace()

    @property
    def models(self) -> list[ModelChoice]:
        return [self._model, *(model for runner in self._specialists for model in runner.models)]

    async def answer(self, prompt: str, uses: list[ToolUse], output: Any = None) -> Reply:
        """The tools that it and its specialists call are added to `uses`."""
        agent, thread = await self._agent(uses, output), Thread()
        thread.state = copy.deepcopy(dict(self._room.state))
        calls: dict[str, ToolCall] = {}
        try:
            async with aclosing(agent.stream(prompt, thread=thread)) as events:
                async for event in events:
                    if isinstance(event, ToolCall):
                        calls[event.id] = event
                    elif isinstance(event, ToolResult):
                        uses.append(ToolUse.of(calls[event.call_id], event))
                    elif isinstance(event, Failure):
                        raise event.error
        finally:
            for running in thread.running_tools.values():
                running.cancel()
        assert isinstance(event, Reply)
        if not event.text:
            raise ModelError(f"{self.name} wrote nothing.")
        return event

    @property
    def _model(self) -> ModelChoice:
        own = self._member.agent.model if isinstance(self._member.agent, Agent) else None
        return self._member.model or own or self._room.model

    async def _agent(self, uses: list[ToolUse], output: Any) -> Agent:
        member, room = self._member, self._room
        base = member.agent if isinstance(member.agent, Agent) else Agent("member")
        await base.toolbox.connect()
        agent = copy.copy(base)
        agent.toolbox = Toolbox(tool for tool in base.toolbox.values() if tool.suits_a_panel)
        for source in self._tools(uses):
            agent.toolbox.add(source)
        lines = [base.instructions, self._identity, member.prompt]
        lines += [prompts.LEAD] * bool(self._specialists) + [prompts.CODE] * self._runs_code
        agent.instructions = "\n\n".join(filter(None, lines))
        agent.model, agent.models = self._model, None
        agent.model_timeout = max(base.model_timeout, MODEL_TIMEOUT_SECONDS)
        agent.temperature = base.temperature if member.temperature is None else member.temperature
        agent.max_output_tokens = member.max_output_tokens or room.max_output_tokens
        agent.output_schema = None if output is None else OutputSchema(output)
        return agent

    @property
    def _identity(self) -> str:
        return prompts.identity(self._member)

    @property
    def _runs_code(self) -> bool:
        return self._member.agent == EXECUTION

    def _tools(self, uses: list[ToolUse]) -> list[Any]:
        return [
            *([self._workspace.run_python] if self._runs_code else []),
            *(self._room.web.tools if self._member.use_web else []),
            *(runner._as_tool(number, uses) for number, runner in enumerate(self._specialists, 1)),
        ]

    def _as_tool(self, number: int, uses: list[ToolUse]) -> Tool:
        async def delegate(subtask: str) -> str:
            """
            Args:
                subtask: What to do, with every fact that is needed. They see nothing else.
            """
            return (await self.answer(subtask, uses)).text

        name = tool_name(f"ask_{self.name if self.name.isascii() else number}")
        description = f"Hand a subtask to {self.name}. {self._member.role}"
        return Tool(delegate, name=name, description=description, timeout=SUBTASK_SECONDS)


class UtilityRunner(MemberRunner):
    """A model with one plain job, on no panel."""

    _identity = ""

    def __init__(self, name: str, job: str, model: ModelChoice, tokens: int | None = None) -> None:
        super().__init__(Member(name, prompt=job), MemberDefaults(model, Web(), tokens))
