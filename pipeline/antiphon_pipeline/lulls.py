"""What the agent says of its own accord, once nobody is speaking."""

import asyncio
from collections.abc import Iterable
from typing import Any, Protocol

from antiphon_agents import Agent, Thread
from antiphon_agents.consulting.consultation import Consultation

from .delivery import Delivery
from .events import Emit, Outcome
from .news import News
from .options import CallOptions, Debt, ReplyOptions
from .tasks import Tasks


class Speaker(Protocol):
    options: CallOptions
    reply: Delivery | None

    @property
    def agent(self) -> Agent: ...

    @property
    def quiet(self) -> asyncio.Event: ...

    def respond(self, options: ReplyOptions) -> None: ...

    def recite(self, text: str) -> None: ...

    def answer_silence(self, milliseconds: int) -> None: ...


class Lulls:
    def __init__(self, speaker: Speaker, thread: Thread, tasks: Tasks, emit: Emit) -> None:
        self.debt: Debt | None = None
        self._speaker, self._thread, self._tasks = speaker, thread, tasks
        self._news = News(thread, emit, self.watch)
        self._being_told: Consultation | None = None
        self._may_prompt, self._has_replied, self._is_open = True, False, False
        self._filling: asyncio.Task[None] | None = None

    def open(self) -> None:
        self._is_open = True
        self._tasks.create_task(self._news.follow())
        self.watch()

    def note_input(self) -> None:
        self._may_prompt = True
        self.watch()

    def note_reply(self, reply: Delivery, outcome: Outcome) -> None:
        told, self._being_told, self._has_replied = self._being_told, None, True
        if told and (reply.has_sounded or outcome is not Outcome.INTERRUPTED):
            self._news.note_offer(told, was_heard=outcome is Outcome.COMPLETED)
        if outcome is Outcome.BROKEN_OFF and not told:
            self.owe_after_tools(reply.debt)
        elif outcome is Outcome.INTERRUPTED and self._thread.running_tools:
            detection = self._speaker.options.turn_detection
            if detection and detection.create_response:
                self.owe_after_tools(Debt())
        self.watch()

    def owe(self, debt: Debt) -> None:
        """It is paid as soon as nobody is speaking."""
        self.debt = debt
        self.watch()

    def owe_after_tools(self, debt: Debt) -> None:
        """The reply that was waiting for them is gone, but the caller is still owed it."""
        if tools := list(self._thread.running_tools.values()):
            self._tasks.create_task(self._follow_up(tools, debt))
        else:
            self.owe(debt)

    def watch(self) -> None:
        """A lull is timed from now."""
        if self._filling:
            self._filling.cancel()
        if self._is_open and self._speaker.options.answers:
            self._filling = self._tasks.create_task(self._fill())

    async def _follow_up(self, tools: Iterable[asyncio.Task[Any]], debt: Debt) -> None:
        await asyncio.wait(tools)
        self.owe(debt)

    async def _fill(self) -> None:
        speaker, news = self._speaker, self._news.next
        detection, agent = speaker.options.turn_detection, speaker.agent
        is_idle = not (self._thread.running_tools or self._news.is_expected)
        if self.debt:
            if await self._is_free_after(0) and (debt := self.debt):
                self.debt = None
                if debt.words:
                    speaker.recite(debt.words)
                else:
                    speaker.respond(debt.options or speaker.options.reply)
        elif news:
            await self._is_free_after(0)
            if await self._is_free_after(self._news.gap_seconds) and self._news.next is news:
                self._being_told = news
                speaker.recite(self._news.words(news, agent.phrases))
        elif is_idle and detection and detection.idle_timeout_ms:
            if self._has_replied and await self._is_free_after(detection.idle_timeout_ms / 1000):
                self._has_replied = False
                speaker.answer_silence(detection.idle_timeout_ms)
        elif is_idle and self._may_prompt and (prompt := agent.idle_prompt):  # noqa: SIM102
            if await self._is_free_after(agent.idle_seconds):
                self._may_prompt = False
                speaker.recite(prompt)

    async def _is_free_after(self, seconds: float) -> bool:
        await asyncio.sleep(seconds)
        while not self._speaker.quiet.is_set():
            await self._speaker.quiet.wait()
        return not self._speaker.reply
