"""The first stage of a reply: from the model's stream to lines that can be delivered."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass

from antiphon_agents import Agent, AntiphonError, TextDelta, ToolCall, ToolResult
from antiphon_agents.tool_loop import ClientCall, Step

from ...languages.phrases import PhraseSplitter
from ...session.events import Failed
from ...session.output import Output
from ..holding import holding_phrases
from .stage_timer import Stage

logger = logging.getLogger(__name__)

STALL_SECONDS = 0.2
LONGEST_REPLY_CHARACTERS = 32_000


@dataclass(frozen=True)
class Say:
    output: Output
    text: str


@dataclass(frozen=True)
class EndOfOutput:
    pass


Line = Say | EndOfOutput | ClientCall | Failed | None
"""None ends the reply."""


async def recite(text: str) -> AsyncGenerator[Step]:
    """In place of a model, for words that are fixed."""
    yield TextDelta(text)


class TextAggregator:
    def __init__(
        self, speaker: Callable[[], Agent], *, spoken: bool, lap: Callable[[Stage], None]
    ) -> None:
        """`speaker` gives the agent in charge, which a hand-off can change."""
        self.lines: asyncio.Queue[Line] = asyncio.Queue()  # bounded by LONGEST_REPLY_CHARACTERS
        self.is_too_long = False
        self.outputs: list[Output] = []
        self._speaker, self._spoken, self._lap = speaker, spoken, lap
        self._splitter = PhraseSplitter()
        self._output: Output | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._characters = 0
        self._running: list[ToolCall] = []

    async def write(
        self, steps: AsyncGenerator[Step], before_tool: Callable[[ToolCall], Awaitable[None]]
    ) -> None:
        try:
            async with aclosing(steps):
                async for step in steps:
                    self._follow(step)
                    if isinstance(step, ToolCall):
                        await before_tool(step)
                        self._wait_for_tool(step)
                    elif self._characters > LONGEST_REPLY_CHARACTERS:
                        self.is_too_long = True
                        break
        except AntiphonError as error:
            logger.error("%s", error)
            self._fail(str(error))
        except Exception:
            logger.exception("The model failed")
            self._fail("The model failed unexpectedly.")
        finally:
            self._stop_timer()
        self._end_output()
        self.lines.put_nowait(None)

    def _follow(self, step: Step) -> None:
        match step:
            case TextDelta(text):
                self._write_text(text)
            case ToolResult():
                self._running.clear()
                self._stop_timer()
                self._lap("tools")
            case ToolCall() | ClientCall():
                self._lap("model")
                self._stop_timer()
                self._end_output()
                if isinstance(step, ClientCall):
                    self.lines.put_nowait(step)

    def _write_text(self, text: str) -> None:
        self._characters += len(text)
        if not self._output:
            if not (text := text.lstrip()):
                return
            self._lap("model")
            self._output = Output(self._speaker(), spoken=self._spoken)
            self.outputs.append(self._output)
        self._say(self._splitter.feed(text) if self._spoken else [text])
        self._after(STALL_SECONDS, lambda: self._say(self._splitter.flush_sentence()))

    def _wait_for_tool(self, call: ToolCall) -> None:
        self._running.append(call)
        if self._spoken:
            self._hold(
                holding_phrases(self._speaker(), self._running, has_spoken=bool(self.outputs))
            )

    def _hold(self, phrases: Iterator[tuple[float, str]]) -> None:
        def say(phrase: str) -> None:
            self._lap("tools")
            self._write_text(phrase)
            self._end_output()
            self._hold(phrases)

        if due := next(phrases, None):
            self._after(due[0], lambda: say(due[1]))

    def _say(self, phrases: list[str]) -> None:
        for phrase in phrases:
            assert self._output
            self.lines.put_nowait(Say(self._output, phrase))

    def _end_output(self) -> None:
        if self._output:
            self._say(self._splitter.flush())
            self.lines.put_nowait(EndOfOutput())
            self._output = None

    def _fail(self, message: str) -> None:
        self._end_output()
        self.lines.put_nowait(Failed("model_failed", message))
        if self._spoken:
            self._write_text(self._speaker().apology)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        self._stop_timer()
        self._timer = asyncio.get_running_loop().call_later(seconds, action)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
