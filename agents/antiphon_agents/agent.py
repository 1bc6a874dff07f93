"""An agent: instructions, tools and a model."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from .errors import ConfigError
from .messages import Message, ToolCall, ToolResult
from .models.base import Model, TextDelta, Usage
from .runtime import current_runtime
from .thread import Thread
from .tool_loop import Layer, ToolLoop
from .tools import Tool


@dataclass(frozen=True)
class Reply:
    """The whole answer, and the last event of a stream."""

    text: str
    thread: Thread
    usage: Usage


Event = TextDelta | ToolCall | ToolResult | Reply


class Agent:
    """Answers in text with `run` and `stream`, and by voice when a gateway serves it.

    docs/agents.md describes each argument.
    """

    def __init__(
        self,
        name: str,
        instructions: str = "",
        *,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        model: str | Model | None = None,
        model_timeout: float = 10,
        greeting: str | None = None,
        idle_prompt: str | None = None,
        idle_seconds: float = 15,
        apology: str = "Sorry, something went wrong on my side. Please try again.",
        voice: str | None = None,
        vocabulary: Iterable[str] = (),
        pronunciations: Mapping[str, str] | None = None,
        client_layer: bool = True,
    ) -> None:
        if not name.strip() or name.startswith("gpt-"):
            raise ConfigError(f"An agent's name cannot be empty or begin with 'gpt-': {name!r}.")
        self.name = name
        self.instructions = instructions
        self.tools: dict[str, Tool] = {}
        for given in tools:
            made = given if isinstance(given, Tool) else Tool(given)
            if self.tools.setdefault(made.name, made) is not made:
                raise ConfigError(f"The agent {name} has two tools named {made.name}.")
        self.model = model
        self.model_timeout = model_timeout
        self.greeting = greeting
        self.idle_prompt = idle_prompt
        self.idle_seconds = idle_seconds
        self.apology = apology
        self.voice = voice
        self.vocabulary = (vocabulary,) if isinstance(vocabulary, str) else tuple(vocabulary)
        self.pronunciations = dict(pronunciations or {})
        self.client_layer = client_layer

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    async def run(self, text: str, *, thread: Thread | str | None = None) -> Reply:
        """Answer `text`. A thread's id continues that stored thread; None stores nothing."""
        events = [event async for event in self.stream(text, thread=thread)]
        assert isinstance(events[-1], Reply)
        return events[-1]

    async def stream(
        self, text: str, *, thread: Thread | str | None = None
    ) -> AsyncGenerator[Event]:
        """Like `run`, yielding the answer and the use of tools as they happen."""
        runtime = current_runtime()
        model = runtime.model(self.model)
        await runtime.load(model)
        thread = await runtime.threads.open(thread) if isinstance(thread, str) else thread
        thread = thread or Thread()
        thread.add(Message.of("user", text))
        answer, usage = _Answer(thread), Usage()
        try:
            loop = ToolLoop(self, model, thread, Layer())
            async with aclosing(loop.run(thread.messages)) as steps:
                async for step in steps:
                    if isinstance(step, Usage):
                        usage += step
                    elif isinstance(step, TextDelta | ToolCall | ToolResult):
                        answer.follow(step)
                        yield step
        finally:
            answer.end_message()
            await thread.save()
        yield Reply("\n\n".join(answer.messages), thread, usage)


class _Answer:
    """Records the text between tool calls as one message each."""

    def __init__(self, thread: Thread) -> None:
        self.messages: list[str] = []
        self._thread = thread
        self._text = ""

    def follow(self, step: TextDelta | ToolCall | ToolResult) -> None:
        if isinstance(step, TextDelta):
            self._text += step.text
        else:
            self.end_message()

    def end_message(self) -> None:
        text, self._text = self._text.strip(), ""
        if text:
            self.messages.append(text)
            self._thread.add(Message.of("assistant", text))
