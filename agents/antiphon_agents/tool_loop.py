"""One answer: ask the model, run the tools that it calls, and ask again."""

from __future__ import annotations

import logging
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from .asking import RETRIES, ask, supervisor
from .briefing import SessionOverrides, brief
from .consulting.remembering import calls_without_model
from .errors import AntiphonError, ConfigError, ModelError
from .history import cut_results, has_broken_arguments, refusal_of
from .messages import Message, Thought, ToolCall, ToolResult, has_letters
from .metering import UsageMeter
from .models.base import Model, ModelRequest, Reasoning, TextDelta, ToolSpec, Usage
from .rounds import Round, with_rounds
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


class ToolLoop:
    """Records tool calls and results. The text is for the consumer to record, as delivered."""

    def __init__(
        self,
        agent: Agent,
        thread: Thread,
        overrides: SessionOverrides,
        *,
        in_call: bool = False,
        spoken: bool = True,
        spoken_form: Callable[[str], str] = str,
    ) -> None:
        """`spoken` is false for a reply in a call that is only written.

        `spoken_form` gives what the voice would say of a text.
        """
        self._is_spoken, self._spoken_form = in_call and spoken, spoken_form
        self.agent = in_charge(agent, thread)
        self.tool_had_last_word = False
        self._first_agent, self._thread, self._overrides = agent, thread, overrides
        self._runner, self._is_on_fallback = ToolRunner(agent, thread, in_call), False
        self._history: Sequence[Message] = ()
        self._rounds: list[Round] = []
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
        wanted = [] if self._overrides.is_aside else await self._calls_the_user_wants()
        while True:
            this = Round(calls=[replace(call, thought=None) for call in wanted])
            if not wanted:
                async with aclosing(self._ask(this)) as steps:
                    async for step in steps:
                        yield step
            if this.calls and len(self._rounds) == MAX_TOOL_ROUNDS:
                name = self._model.name
                raise ModelError(f"{name} still calls tools after {MAX_TOOL_ROUNDS} rounds.")
            theirs = [c for c in this.calls if c.name in client_tools(self.agent, self._overrides)]
            ours = [] if self._overrides.is_aside else [c for c in this.calls if c not in theirs]
            broken = [call for call in theirs if has_broken_arguments(call)]
            theirs = [call for call in theirs if call not in broken]
            for call in ours:
                yield replace(call, thought=None)
            requests = [Message("assistant", (call,)) for call in ours]
            this.results = await self._runner.start(requests)
            for result in this.results:
                yield result
            for call in theirs:
                yield ClientCall(call)
            if words := words_of(this.results):
                yield TextDelta(words)
            self.tool_had_last_word = have_last_word(this.results)
            if self.tool_had_last_word or theirs or not (ours or broken):
                return
            this.results = [*this.results, *map(refusal_of, broken)]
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
        usual = agent.model_for("tools") if agent.toolbox or self._overrides.tools else agent.model
        fallback = agent.fallback_model if self._is_on_fallback else None
        return current_runtime().model(fallback or self._thread.model or usual)

    @property
    def _can_fall_back(self) -> bool:
        return bool(self.agent.fallback_model) and not self._is_on_fallback

    async def _ask(self, this: Round) -> AsyncGenerator[Step]:
        """The fallback model takes over, unless some of the answer is already out."""
        while True:
            try:
                async with aclosing(self._ask_until_answered(this)) as steps:
                    async for step in steps:
                        yield step
                return
            except (ModelError, ConfigError) as error:
                if self._has_words(this.text) or not self._can_fall_back:
                    raise
                logger.warning("%s Using the fallback model.", error)
                self._is_on_fallback = True

    async def _ask_until_answered(self, this: Round) -> AsyncGenerator[Step]:
        """An answer with no call and no words is asked for once more. A panel does without it."""
        for _ in range(1 if supervisor.get() else 2):
            async with aclosing(self._ask_once(this)) as steps:
                async for step in steps:
                    yield step
            if this.calls:
                return
            if self._has_words(this.text):
                if self._is_spoken and not self._spoken_form(this.text):
                    raise ModelError(f"{self._model.name} gave nothing that can be spoken.")
                return
            if self.usage.hit_limit:  # as it would again
                if self._is_spoken and not self._overrides.max_output_tokens:
                    raise ModelError(f"{self._model.name} reached its output limit with no words.")
                return
        if not self._has_answered_already():
            raise ModelError(f"{self._model.name} gave an empty answer.")

    async def _ask_once(self, this: Round) -> AsyncGenerator[Step]:
        """Text is held back until it has words, so that nothing of an empty answer comes out."""
        this.text, this.calls, this.thoughts, is_out = "", [], [], False
        request = await self._request()
        self._meters.append(meter := UsageMeter())
        retries = 0 if self._can_fall_back else RETRIES  # the fallback is quicker than a wait
        spoken_form = self._spoken_form if self._is_spoken else None
        events = ask(self._model, request, self.agent.model_timeout, meter, retries, spoken_form)
        async with aclosing(events):
            async for event in events:
                if isinstance(event, ToolCall):
                    this.calls.append(with_unique_id(event, self._thread, this.calls))
                elif isinstance(event, Thought):
                    this.thoughts.append(event)
                elif isinstance(event, TextDelta):
                    this.text += event.text
                    if is_out or self._has_words(event.text):
                        yield event if is_out else TextDelta(this.text)
                        is_out = True
                elif isinstance(event, Reasoning | Usage):
                    yield event

    def _has_words(self, text: str) -> bool:
        """An emoji is an answer in writing, but a voice cannot say it."""
        return has_letters(text) if self._is_spoken else bool(text.strip())

    def _has_answered_already(self) -> bool:
        """Models often say all they have to say before a call, and nothing after its result.

        A caller cannot see that the reply is over, and after "Let me check" goes on waiting.
        """
        if self._is_spoken:
            return any(self._has_words(words_of(last.results)) for last in self._rounds[-1:])
        said = [each.text + words_of(each.results) for each in self._rounds]
        turn = list(takewhile(lambda message: message.role != "user", reversed(self._history)))
        theirs = client_tools(self.agent, self._overrides)
        if (
            turn
            and turn[0].tool_result
            and any(m.tool_call and m.tool_call.name in theirs for m in turn)
        ):
            said += [message.text for message in turn if message.role == "assistant"]
        has_shown = any(result.images for each in self._rounds for result in each.results)
        return any(map(self._has_words, said)) or has_shown

    async def _request(self) -> ModelRequest:
        """Between rounds the briefing stays the same, as providers demand of replayed thoughts."""
        agent, model, overrides = self.agent, self._model, self._overrides
        await current_runtime().load(model)  # which may change its history_tokens
        if not self._briefed or self._briefed[:2] != (agent, model):
            history = cut_results(self._history, model.history_tokens // 2)
            self._briefed = (
                agent,
                model,
                await brief(agent, model, self._thread, overrides, history),
            )
            for earlier in self._rounds:
                earlier.thoughts.clear()
        limits = filter(None, (overrides.max_output_tokens, agent.max_output_tokens))
        return ModelRequest(
            with_rounds(self._briefed[2], self._rounds, model.history_tokens),
            *self._offer(),
            max_output_tokens=min(limits, default=None),
            temperature=agent.temperature,
            reasoning=agent.reasoning,
            output_schema=agent.output_schema.requested if agent.output_schema else None,
        )

    def _offer(self) -> tuple[list[ToolSpec], str | ToolSpec]:
        tools, choice = offer(self.agent, self._overrides, self._model)
        return tools, "none" if len(self._rounds) == MAX_TOOL_ROUNDS else choice
