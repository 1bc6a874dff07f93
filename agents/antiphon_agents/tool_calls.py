"""Offering tools to a model and running its calls, whichever engine asks the model."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .briefing import SessionOverrides
from .errors import InputError
from .messages import Message, ToolCall, ToolResult, new_id
from .models.base import Model, ToolSpec
from .thread import Thread
from .tools import confirmation
from .tools.function import Tool, ToolContext
from .tools.handoff import Handoff, hand_over, in_charge

if TYPE_CHECKING:
    from .agent import Agent

MAX_TOOL_ROUNDS = 8


def client_tools(agent: Agent, overrides: SessionOverrides) -> dict[str, ToolSpec]:
    offered = overrides.tools if overrides.reaches(agent) else ()
    return {spec.name: spec for spec in offered if spec.name not in agent.toolbox}


def offer(
    agent: Agent, overrides: SessionOverrides, model: Model | None
) -> tuple[list[ToolSpec], str | ToolSpec]:
    """A client's tool choice governs its own tools: it cannot force or forbid the agent's."""
    tools = () if overrides.is_aside else agent.toolbox.values()
    ours = [tool.spec for tool in tools if not model or tool.is_offered_to(model)]
    theirs, choice = list(client_tools(agent, overrides).values()), overrides.tool_choice
    if choice == "none":
        return ours, "auto"
    if theirs and (choice == "required" or choice in theirs):
        return theirs, choice
    return ours + theirs, "auto"


def with_unique_id(call: ToolCall, thread: Thread, others: Iterable[ToolCall]) -> ToolCall:
    """Some servers give no id, or number the calls of every answer from zero."""
    earlier = [*others, *(message.tool_call for message in thread.messages)]
    is_taken = any(other and other.id == call.id for other in earlier)
    return replace(call, id=new_id("call")) if is_taken or not call.id else call


def have_last_word(results: Sequence[ToolResult]) -> bool:
    """Whether what they say to the user ends the answer."""
    asks = any(result.output == confirmation.AWAITING for result in results)
    return asks or (bool(results) and all(result.say for result in results))


def words_of(results: Sequence[ToolResult]) -> str:
    return " ".join(dict.fromkeys(result.say for result in results if result.say))


@dataclass(frozen=True)
class ToolRunner:
    first_agent: Agent
    thread: Thread
    in_call: bool

    def start(self, calls: Sequence[Message]) -> asyncio.Future[list[ToolResult]]:
        """The thread records each call and its result, even if nobody waits for them."""
        agent, running = in_charge(self.first_agent, self.thread), []
        history, tools = self.thread.messages, dict(agent.toolbox) if calls else {}
        wanted = [message.tool_call for message in calls if message.tool_call]
        claims = {c.id: tag for c in wanted if (tag := confirmation.claim(c, history, tools))}
        asked = confirmation.ask([c for c in wanted if c.id not in claims], tools, agent.language)
        for message, call in zip(calls, wanted, strict=True):
            claim = claims.get(call.id)
            tags = message.tags.union([claim] if claim else [])
            self.thread.add(replace(message, name=agent.name, tags=tags))
            self.first_agent.log(call)
            answer = self._answer(agent, tools.get(call.name), call, asked.get(call.id), claim)
            running.append(self.thread.adopt(call.id, answer))
        return asyncio.shield(asyncio.gather(*running))

    async def _answer(
        self,
        agent: Agent,
        tool: Tool | None,
        call: ToolCall,
        question: ToolResult | None,
        claim: str | None,
    ) -> ToolResult:
        if not tool:
            result = ToolResult(call.id, f"There is no tool named {call.name!r}.", is_error=True)
        elif question:
            result = question
        elif claim and (told := await confirmation.result_if_repeated(call, claim, self.thread)):
            result = told
        else:
            result = await tool.answer(call, ToolContext(self.thread, agent, self.in_call))
            if isinstance(tool, Handoff) and not result.is_error:
                hand_over(self.first_agent, self.thread, tool.target)
        try:
            self.thread.check_state()
        except InputError as error:
            is_to_blame = len(self.thread.running_tools) == 1  # or it may have been another
            output = f"{result.output} ({error})"
            result = replace(result, output=output, is_error=result.is_error or is_to_blame)
        self.thread.add(Message("tool", (result,), name=call.name))
        self.first_agent.log(result)
        await self.thread.writes.make_durable()  # before anyone is told of it
        return result
