"""One answer: ask the model, run the tools that it calls, and ask again."""

from __future__ import annotations

import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .asking import ask, supervisor
from .briefing import Layer, brief
from .consulting.remembering import calls_without_model
from .errors import AntiphonError, ConfigError, ModelError
from .messages import Message, Thought, ToolCall, ToolResult
from .metering import UsageMeter
from .models.base import Model, ModelRequest, Reasoning, TextDelta, ToolSpec, Usage
from .runtime import current_runtime
from .thread import Thread
from .tool_calls import (
    MAX_TOOL_ROUNDS,
    ToolRunner,
    client_tools,
    have_last_word,
    offer,
    with_unique_id,
    words_of,
)
from .tools import confirmation
from .tools.handoff import in_charge
from .upkeep import prepare

if TYPE_CHECKING:
    from .agent import Agent

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClientCall:
    """A call to one of the layer's tools, which the client runs."""

    call: ToolCall


Step = TextDelta | Reasoning | ToolCall | ToolResult | ClientCall | Usage


@dataclass
class _Round:
    text: str = ""
    thoughts: list[Thought] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        return [
            *(Message("assistant", (thought,)) for thought in self.thoughts),
            *([Message.of("assistant", self.text)] if self.text.strip() else []),
            *(Message("assistant", (call,)) for call in self.calls),
            *(Message("tool", (result,)) for result in self.results),
        ]


class ToolLoop:
    """Records tool calls and results. The text is for the consumer to record, as delivered."""

    def __init__(
        self, agent: Agent, thread: Thread, layer: Layer, *, in_call: bool = False
    ) -> None:
        self.agent = in_charge(agent, thread)
        self.tool_had_last_word = False
        self._first_agent, self._thread, self._layer = agent, thread, layer
        self._runner, self._is_on_fallback = ToolRunner(agent, thread, in_call), False
        self._history: Sequence[Message] = ()
        self._rounds: list[_Round] = []
        self._briefed: tuple[Agent, Model, list[Message]] | None = None
        self._meters: list[UsageMeter] = []

    @property
    def usage(self) -> Usage:
        """Of every request so far, also one that failed, was cancelled or is still streaming."""
        return sum((meter.usage for meter in self._meters), Usage())

    async def warm_up(self) -> None:
        with suppress(AntiphonError):
            self._history = self._thread.messages
            await self._model.warm_up(await self._request())

    async def run(self, history: Sequence[Message]) -> AsyncGenerator[Step]:
        """Tools start only when the consumer asks for the step after their calls."""
        self._history, self._rounds, self._briefed = history, [], None
        await prepare(self.agent, self._thread)
        wanted = [] if self._layer.is_aside else await self._calls_the_user_wants()
        while True:
            this = _Round(calls=list(wanted))
            if not wanted:
                async with aclosing(self._ask(this)) as steps:
                    async for step in steps:
                        yield step
            if this.calls and len(self._rounds) == MAX_TOOL_ROUNDS:
                name = self._model.name
                raise ModelError(f"{name} still calls tools after {MAX_TOOL_ROUNDS} rounds.")
            theirs = [c for c in this.calls if c.name in client_tools(self.agent, self._layer)]
            ours = [] if self._layer.is_aside else [c for c in this.calls if c not in theirs]
            for call in ours:
                yield call
            requests = [Message("assistant", (call,)) for call in ours]
            this.results = await self._runner.start(requests, [call.id for call in wanted])
            for result in this.results:
                yield result
            for call in theirs:
                yield ClientCall(call)
            if words := words_of(this.results):
                yield TextDelta(words)
            self.tool_had_last_word = have_last_word(this.results)
            if self.tool_had_last_word or theirs or not ours:
                return
            self._rounds.append(this)
            self.agent, wanted = in_charge(self._first_agent, self._thread), []
            await prepare(self.agent, self._thread)

    async def _calls_the_user_wants(self) -> list[ToolCall]:
        """They follow from the user's own words, so no model is asked."""
        confirmed = confirmation.confirmed_calls(self._history, self.agent.toolbox)
        if confirmed or supervisor.get():
            return confirmed
        return await calls_without_model(self.agent, self._thread, self._history)

    @property
    def _model(self) -> Model:
        agent = self.agent
        usual = agent.model_for("tools") if agent.toolbox or self._layer.tools else agent.model
        fallback = agent.fallback_model if self._is_on_fallback else None
        return current_runtime().model(fallback or self._thread.model or usual)

    async def _ask(self, this: _Round) -> AsyncGenerator[Step]:
        """The fallback model takes over, unless some of the answer is already out."""
        while True:
            try:
                request = await self._request()
                self._meters.append(meter := UsageMeter())
                events = ask(self._model, request, self.agent.model_timeout, meter)
                async with aclosing(events):
                    async for event in events:
                        if isinstance(event, ToolCall):
                            this.calls.append(with_unique_id(event, self._thread, this.calls))
                        elif isinstance(event, Thought):
                            this.thoughts.append(event)
                        else:
                            this.text += event.text if isinstance(event, TextDelta) else ""
                            yield event
                return
            except (ModelError, ConfigError) as error:
                if this.text.strip() or self._is_on_fallback or not self.agent.fallback_model:
                    raise
                logger.warning("%s Using the fallback model.", error)
                self._is_on_fallback, this.calls, this.thoughts = True, [], []

    async def _request(self) -> ModelRequest:
        """Between rounds the briefing stays the same, as providers demand of replayed thoughts."""
        agent, model, layer = self.agent, self._model, self._layer
        if not self._briefed or self._briefed[:2] != (agent, model):
            self._briefed = (
                agent,
                model,
                await brief(agent, model, self._thread, layer, self._history),
            )
            for earlier in self._rounds:
                earlier.thoughts.clear()
        limits = filter(None, (layer.max_output_tokens, agent.max_output_tokens))
        return ModelRequest(
            [*self._briefed[2], *(message for each in self._rounds for message in each.messages)],
            *self._offer(),
            max_output_tokens=min(limits, default=None),
            temperature=agent.temperature,
            reasoning=agent.reasoning,
            output_schema=agent.output_schema.requested if agent.output_schema else None,
        )

    def _offer(self) -> tuple[list[ToolSpec], str | ToolSpec]:
        tools, choice = offer(self.agent, self._layer, self._model)
        return tools, "none" if len(self._rounds) == MAX_TOOL_ROUNDS else choice
