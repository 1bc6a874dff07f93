"""One answer: ask the model, run the tools that it calls, and ask again."""

from __future__ import annotations

import asyncio
import heapq
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .errors import ModelError, StorageError
from .history import model_history
from .messages import Message, ToolCall, ToolResult, new_id
from .models.base import Model, ModelEvent, ModelRequest, TextDelta, Usage
from .thinking import ThinkingFilter
from .thread import Thread
from .tools import ToolContext, ToolSpec

if TYPE_CHECKING:
    from .agent import Agent

MAX_TOOL_ROUNDS = 8


@dataclass(frozen=True)
class Layer:
    """What a client adds on top of the agent's own instructions and tools."""

    instructions: str = ""
    tools: tuple[ToolSpec, ...] = ()
    tool_choice: str | ToolSpec = "auto"
    notes: tuple[Message, ...] = ()
    """System messages. They take their place among the thread's, but are not stored."""
    max_output_tokens: int | None = None


@dataclass(frozen=True)
class ClientCall:
    """A call to one of the layer's tools, which the client runs."""

    call: ToolCall


Step = TextDelta | ToolCall | ToolResult | ClientCall | Usage


class ToolLoop:
    """Records tool calls and results. The text is for the consumer to record, as delivered."""

    def __init__(self, agent: Agent, model: Model, thread: Thread, layer: Layer) -> None:
        self._agent, self._model, self._thread, self._layer = agent, model, thread, layer
        self._client_tools = {t.name: t for t in layer.tools if t.name not in agent.tools}

    async def run(self, history: Sequence[Message]) -> AsyncGenerator[Step]:
        """Tools start only when the consumer asks for the step after their calls."""
        seen = list(history)
        for rounds in range(MAX_TOOL_ROUNDS + 1):
            text = ""
            calls: list[ToolCall] = []
            async with aclosing(self._ask(self.request(seen, rounds))) as events:
                async for event in events:
                    if isinstance(event, ToolCall):
                        calls.append(_with_unique_id(event, seen, calls))
                    else:
                        text += event.text if isinstance(event, TextDelta) else ""
                        yield event
            if calls and rounds == MAX_TOOL_ROUNDS:
                break
            ours = [call for call in calls if call.name not in self._client_tools]
            for call in ours:
                yield call
            results = await self._run_tools(ours)
            for result in results:
                yield result
            theirs = [call for call in calls if call not in ours]
            for call in theirs:
                yield ClientCall(call)
            if theirs or not ours:
                return
            seen.append(Message.of("assistant", text))
            seen += [Message("assistant", (call,)) for call in ours]
            seen += [Message("tool", (result,)) for result in results]
        raise ModelError(f"{self._model.name} still calls tools after {MAX_TOOL_ROUNDS} rounds.")

    def request(self, history: Sequence[Message], rounds: int = 0) -> ModelRequest:
        layer = self._layer
        instructions = "\n\n".join(filter(None, (self._agent.instructions, layer.instructions)))
        merged = list(heapq.merge(history, layer.notes, key=lambda message: message.created_at))
        messages = model_history(merged, self._thread.running_tools, self._model.history_tokens)
        if instructions:
            messages.insert(0, Message.of("system", instructions))
        tools, choice = self._offer(rounds)
        return ModelRequest(messages, tools, choice, layer.max_output_tokens)

    def _offer(self, rounds: int) -> tuple[list[ToolSpec], str | ToolSpec]:
        """A client's tool choice governs its own tools: it cannot force or forbid the agent's."""
        ours = [tool.spec for tool in self._agent.tools.values()]
        theirs, choice = list(self._client_tools.values()), self._layer.tool_choice
        if rounds == MAX_TOOL_ROUNDS:
            return ours + theirs, "none"
        if choice == "none":
            return ours, "auto"
        if theirs and (choice == "required" or choice in theirs):
            return theirs, choice
        return ours + theirs, "auto"

    async def _ask(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        seconds, thinking = self._agent.model_timeout, ThinkingFilter()
        async with aclosing(self._model.stream(request)) as events:
            while True:
                try:
                    async with asyncio.timeout(seconds):
                        event = await anext(events, None)
                except TimeoutError:
                    raise ModelError(f"{self._model.name} was silent for {seconds:g} s.") from None
                if event is None:
                    break
                if not isinstance(event, TextDelta):
                    yield event
                elif text := thinking.feed(event.text):
                    yield TextDelta(text)
        if text := thinking.flush():
            yield TextDelta(text)

    async def _run_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        for call in calls:
            self._thread.add(Message("assistant", (call,)))
        running = [self._thread.adopt(call.id, self._answer(call)) for call in calls]
        return await asyncio.shield(asyncio.gather(*running))

    async def _answer(self, call: ToolCall) -> ToolResult:
        result = ToolResult(call.id, f"There is no tool named {call.name!r}.", is_error=True)
        if tool := self._agent.tools.get(call.name):
            result = await tool.answer(call, ToolContext(self._thread))
        try:
            self._thread.note_state()
        except StorageError as error:
            result = ToolResult(call.id, f"{result.output} ({error})", is_error=True)
        self._thread.add(Message("tool", (result,)))
        return result


def _with_unique_id(call: ToolCall, seen: Sequence[Message], others: list[ToolCall]) -> ToolCall:
    """Some servers give no id, or number the calls of every answer from zero."""
    taken = {m.tool_call.id for m in seen if m.tool_call} | {other.id for other in others}
    return call if call.id and call.id not in taken else replace(call, id=new_id("call"))
