"""What the agent says of its own accord, once nobody is speaking."""

import asyncio
from collections.abc import Iterable
from typing import Any, Protocol

from antiphon_agents import Agent, Thread
from antiphon_agents.consulting.consultation import Consultation

from ..tasks import Tasks
from .events import Emit, Outcome
from .options import CallOptions, PendingReply, ReplyOptions
from .pending_results import PendingResults
from .speech_handle import SpeechHandle


class Responder(Protocol):
    options: CallOptions
    reply: SpeechHandle | None

    @property
    def agent(self) -> Agent: ...

    @property
    def quiet(self) -> asyncio.Event: ...

    def respond(self, options: ReplyOptions) -> None: ...

    def recite(self, text: str) -> None: ...

    def answer_silence(self, milliseconds: int) -> None: ...


class SpeechQueue:
    def __init__(self, speaker: Responder, thread: Thread, tasks: Tasks, emit: Emit) -> None:
        self.pending_reply: PendingReply | None = None
        self._speaker, self._thread, self._tasks = speaker, thread, tasks
        self._results = PendingResults(thread, emit, self.watch)
        self._being_told: Consultation | None = None
        self._may_prompt, self._has_replied, self._is_open = True, False, False
        self._filling: asyncio.Task[None] | None = None

    def open(self) -> None:
        self._is_open = True
        self._tasks.create_task(self._results.follow())
        self.watch()

    def note_input(self) -> None:
        self._may_prompt = True
        self.watch()

    def note_reply(self, reply: SpeechHandle, outcome: Outcome) -> None:
        told, self._being_told, self._has_replied = self._being_told, None, True
        if told and (reply.has_sounded or outcome is not Outcome.INTERRUPTED):
            self._results.note_offer(told, was_heard=outcome is Outcome.COMPLETED)
        if outcome is Outcome.BROKEN_OFF and not told:
            self.add_after_tools(reply.pending_reply)
        elif outcome is Outcome.INTERRUPTED and self._thread.running_tools:
            detection = self._speaker.options.turn_detection
            if detection and detection.create_response:
                self.add_after_tools(PendingReply())
        self.watch()

    def add(self, pending_reply: PendingReply) -> None:
        """It is given as soon as nobody is speaking."""
        self.pending_reply = pending_reply
        self.watch()

    def add_after_tools(self, pending_reply: PendingReply) -> None:
        """The reply that was waiting for them is gone, but the caller is still owed it."""
        if tools := list(self._thread.running_tools.values()):
            self._tasks.create_task(self._follow_up(tools, pending_reply))
        else:
            self.add(pending_reply)

    def watch(self) -> None:
        """The silence is timed from now."""
        if self._filling:
            self._filling.cancel()
        if self._is_open and self._speaker.options.answers:
            self._filling = self._tasks.create_task(self._fill())

    async def _follow_up(
        self, tools: Iterable[asyncio.Task[Any]], pending_reply: PendingReply
    ) -> None:
        await asyncio.wait(tools)
        self.add(pending_reply)

    async def _fill(self) -> None:
        speaker, result = self._speaker, self._results.next
        detection, agent = speaker.options.turn_detection, speaker.agent
        is_idle = not (self._thread.running_tools or self._results.is_expected)
        if self.pending_reply:
            if await self._is_free_after(0) and (pending_reply := self.pending_reply):
                self.pending_reply = None
                if pending_reply.words:
                    speaker.recite(pending_reply.words)
                else:
                    speaker.respond(pending_reply.options or speaker.options.reply)
        elif result:
            await self._is_free_after(0)
            if (
                await self._is_free_after(self._results.gap_seconds)
                and self._results.next is result
            ):
                self._being_told = result
                speaker.recite(self._results.words(result, agent.phrases))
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
