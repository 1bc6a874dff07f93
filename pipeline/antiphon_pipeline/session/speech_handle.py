"""What the caller gets of one reply, and what the thread records of that."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from antiphon_agents import Agent, Message, Thread
from antiphon_agents.messages import new_id
from antiphon_agents.models.base import Usage

from ..audio.pcm import AudioSegment
from ..tasks import Tasks
from . import events
from .events import Emit, Failed, Outcome
from .options import PendingReply, ReplyOptions
from .output import Output
from .playout import Playout
from .recordings import Recordings
from .usage import UnreportedUsage


@dataclass(frozen=True)
class ReplyContext:
    """What the replies of one call share."""

    speaker: Callable[[], Agent]
    thread: Thread
    playout: Playout
    recordings: Recordings
    tasks: Tasks
    emit: Emit
    on_end: Callable[["SpeechHandle", Outcome], None]
    unreported: UnreportedUsage


class SpeechHandle(ABC):
    """A reply can begin its work at once, but nobody hears of it until it is released."""

    def __init__(self, context: ReplyContext, options: ReplyOptions) -> None:
        self.id = new_id("resp")
        self.options = options
        self.pending_reply = PendingReply()
        """What is owed if it is broken off."""
        self.output: Output | None = None
        """The message that is being delivered."""
        self.outputs: list[Output] = []
        self.has_sounded = False
        self._context = context
        self._thread = Thread() if options.overrides.is_aside else context.thread
        self._placed: list[Output] = []
        self._failure: Failed | None = None
        self._released = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def placed(self) -> list[Output]:
        """The messages that have a place in the thread, though some may not have begun."""
        return list(self._placed)

    def release(self) -> None:
        self._context.emit(events.ReplyStarted(self.id, self.options))
        self._released.set()
        self._begin(self._deliver())

    def discard(self) -> None:
        for task in self._tasks:
            task.cancel()
        for unheard in (output for output in self._placed if output not in self.outputs):
            self._thread.remove(unheard.id)

    def end(self, outcome: Outcome) -> None:
        """Takes effect at once: nothing of this reply is emitted afterwards."""
        self.discard()
        if output := self.output:
            heard = max(0.0, output.sent_seconds - self._context.playout.unheard_seconds)
            self._end_output(output.cut(heard))
        usage = self._context.unreported.take() + self.usage
        self._emit(events.ReplyEnded(outcome, usage, self._failure))
        self._context.on_end(self, outcome)

    @property
    @abstractmethod
    def usage(self) -> Usage:
        """So far, and estimated where the model has not told."""

    @abstractmethod
    async def _deliver(self) -> None:
        """Play the reply, and then end it."""

    def _begin(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.append(task := self._context.tasks.create_task(work))
        return task

    def _emit(self, event: events.ReplyEvent) -> None:
        self._context.emit(events.InReply(self.id, event))

    def _place(self, output: Output) -> None:
        """Give the message its place in the thread, ahead of anything that happens meanwhile."""
        if output not in self._placed:
            self._placed.append(output)
            self._thread.add(output.blank)

    def _begin_output(self, output: Output) -> None:
        if output is not self.output:
            self.output = output
            self._place(output)
            self.outputs.append(output)
            self._emit(events.OutputStarted(output.id))

    async def _say(self, output: Output, text: str, audio: AudioSegment | None) -> None:
        if audio:
            await self._context.playout.wait_for_floor()
        self._begin_output(output)
        output.begin_phrase(text, audio.seconds if audio else 0)
        self._emit(events.OutputText(text))
        if audio:
            await self._play(audio)

    async def _apologize(self, text: str, audio: AudioSegment) -> None:
        """In a message of its own. One that the failure broke off ends where it was."""
        if self.output:
            await self._drain()
            self._end_output(self.output.cut(self.output.sent_seconds))
        await self._say(Output(self._context.speaker(), spoken=True), text, audio)
        await self._finish_output()

    async def _play(self, audio: AudioSegment) -> None:
        assert self.output
        self._context.recordings.add(self.output.id, audio)
        await self._context.playout.play(audio, self._send, goes_on=bool(self.output.sent_seconds))

    def _send(self, chunk: AudioSegment) -> None:
        assert self.output
        self.output.sent_seconds += chunk.seconds
        self.has_sounded = True
        self._emit(events.OutputAudio(chunk))

    async def _finish_output(self) -> None:
        await self._drain()
        if self.output:
            self._end_output(self.output.whole())

    def _end_output(self, heard: Message) -> None:
        output, self.output = self.output, None
        assert output
        self._thread.replace(heard)
        self._emit(events.OutputEnded(heard, round(output.heard_seconds * 1000)))

    def _call_client(self, message: Message) -> None:
        self._thread.add(message)
        self._emit(events.ClientToolCalled(message))

    def _fail(self, failure: Failed) -> None:
        self._failure = self._failure or failure
        self._context.emit(failure)

    async def _finish(self) -> None:
        await self._drain()
        complete = Outcome.HIT_LIMIT if self.usage.hit_limit else Outcome.COMPLETED
        self.end(Outcome.FAILED if self._failure else complete)

    async def _drain(self) -> None:
        if self.options.spoken:
            await self._context.playout.drain()
