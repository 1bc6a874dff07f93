"""An agent's answer to a message, in text. A call has its own, which records what was heard."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .briefing import SessionOverrides
from .errors import AntiphonError, InputError, ModelError
from .events import Event, Failure, Reply, Start
from .media import load_media
from .messages import Audio, Content, Image, Message, Text, ToolCall, ToolResult
from .models.base import Reasoning, TextDelta
from .thread import Thread
from .tool_loop import ToolLoop
from .upkeep import after_reply, prepare

if TYPE_CHECKING:
    from .agent import Agent

Input = Content | Sequence[Content] | Message


async def answer(agent: Agent, given: Input, thread: Thread | str | None) -> AsyncGenerator[Event]:
    async with aclosing(_events(agent, given, thread)) as events:
        async for event in events:
            if not isinstance(event, ToolCall | ToolResult):  # which the tool loop logs
                agent.log(event)
            yield event


async def _events(agent: Agent, given: Input, thread: Thread | str | None) -> AsyncGenerator[Event]:
    try:
        thread = await agent.thread(thread) if isinstance(thread, str) else thread or Thread()
        yield Start(agent.name, thread.id)
        message = await _as_message(given, agent)
        await prepare(agent, thread)
        thread.add(message)
        writer = _Writer(ToolLoop(agent, thread, SessionOverrides()), thread)
        try:
            async with aclosing(writer.write()) as events:
                async for event in events:
                    yield event
        finally:
            writer.end_message()
            after_reply(agent, thread)
            await thread.save()
        yield writer.reply
    except AntiphonError as error:
        yield Failure(error)


async def _as_message(given: Input, agent: Agent) -> Message:
    if not isinstance(given, Message):
        given = Message.of("user", *([given] if isinstance(given, Content) else given))
    if not all(isinstance(part, Text | Image | Audio) for part in given.content):
        raise InputError("A message holds text, Image(...) and Audio(...) only.")
    if all(isinstance(part, Text) and not part.text.strip() for part in given.content):
        raise InputError("The message is empty.")
    parts: list[Any] = list(given.content)
    for index, part in enumerate(parts):
        if not isinstance(part, Text):
            parts[index] = await load_media(part, agent.allow_private_urls)
    return replace(given, content=tuple(parts))


class _Writer:
    """Records the text between tool calls as one message each."""

    def __init__(self, loop: ToolLoop, thread: Thread) -> None:
        self._loop, self._thread = loop, thread
        self._text, self._texts = "", list[str]()
        self._images, self._value = list[Image](), None

    @property
    def reply(self) -> Reply:
        text, name = "\n\n".join(self._texts), self._loop.agent.name
        return Reply(text, self._thread, self._loop.usage, name, self._value, tuple(self._images))

    async def write(self) -> AsyncGenerator[Event]:
        """Invalid output goes back to the model with what is wrong, but not into the thread."""
        corrections: list[Message] = []
        while True:
            async with aclosing(self._loop.run([*self._thread.messages, *corrections])) as steps:
                async for step in steps:
                    for event in self._follow(step):
                        yield event
            agent = self._loop.agent
            if not agent.output_schema or self._loop.tool_had_last_word:
                return
            try:
                self._value = agent.output_schema.parse(self._text)
                return
            except ValueError as error:
                complaint = Message.of("user", f"That is invalid: {error}. Answer again.")
                corrections += [Message.of("assistant", self._text), complaint]
                self._text = ""
                if len(corrections) >= 2 * agent.output_attempts:
                    raise ModelError(f"{agent.name} gave no valid output: {error}") from None

    def end_message(self) -> None:
        text, self._text = self._text.strip(), ""
        if text:
            self._texts.append(text)
            self._thread.add(Message.of("assistant", text, name=self._loop.agent.name))

    def _follow(self, step: object) -> list[Event]:
        match step:
            case TextDelta(text):
                self._text += text
                return [step]
            case Reasoning():
                return [step]
            case ToolCall():
                self.end_message()
                return [step]
            case ToolResult():
                self._images += step.images
                return [step, *step.images]
        return []
