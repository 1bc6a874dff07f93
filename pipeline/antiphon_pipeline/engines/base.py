"""What both engines do alike: one reply at a time, asides beside it, and a record of both."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from antiphon_agents import Agent, Message, Thread
from antiphon_agents.messages import SPOKEN
from antiphon_agents.tools.handoff import in_charge
from antiphon_agents.upkeep import after_reply

from ..audio.pcm import AudioSegment
from ..session.engine import Refused
from ..session.events import Emit, InputCommitted, Outcome, TimedOut
from ..session.options import CallOptions, PendingReply, ReplyOptions
from ..session.output import Output
from ..session.playout import Playout
from ..session.recordings import Recordings
from ..session.speech_handle import ReplyContext, SpeechHandle
from ..session.speech_queue import SpeechQueue
from ..session.usage import UnreportedUsage
from ..tasks import Tasks

CLIENT_CLOCK_SLACK_SECONDS = 5.0
"""A client that times playback by the clock also counts our pauses before an interruption."""
MOST_ASIDES = 4
SILENCE = "(silence)"


class BaseEngine(ABC):
    def __init__(self, agent: Agent, thread: Thread, emit: Emit, playout: Playout) -> None:
        self.options = CallOptions()
        self.reply: SpeechHandle | None = None
        """The one that is spoken or goes into the conversation."""
        self._first_agent, self._thread, self._emit = agent, thread, emit
        self._tasks, self._recordings = Tasks(), Recordings()
        self._context = ReplyContext(
            lambda: self.agent,
            thread,
            playout,
            self._recordings,
            self._tasks,
            emit,
            self._ended,
            UnreportedUsage(),
        )
        self._speech_queue = SpeechQueue(self, thread, self._tasks, emit)
        self._asides: dict[str, SpeechHandle] = {}
        self._outputs: dict[str, Output] = {}
        self._has_missed_words = False
        """The caller's latest words were lost, so the next reply asks for them again."""

    @property
    def agent(self) -> Agent:
        return in_charge(self._first_agent, self._thread)

    @property
    @abstractmethod
    def quiet(self) -> asyncio.Event:
        """Set while the caller is not in a turn."""

    @property
    @abstractmethod
    def received_ms(self) -> float: ...

    @abstractmethod
    def _compose(self, options: ReplyOptions) -> SpeechHandle: ...

    @abstractmethod
    def _recitation(self, text: str, options: ReplyOptions) -> SpeechHandle: ...

    @abstractmethod
    async def _transcribe(self, audio: AudioSegment) -> str | None:
        """None if that fails."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._tasks.running():
            self._speech_queue.open()
            try:
                yield
            finally:
                while reply := self.reply or next(iter(self._asides.values()), None):
                    reply.end(Outcome.BROKEN_OFF)

    def configure(self, options: CallOptions) -> None:
        self.options = options
        self._speech_queue.watch()

    async def transcribe(self, audio: AudioSegment) -> str:
        if (text := await self._transcribe(audio)) is None:
            self._has_missed_words = True
            raise Refused("transcription_failed", "The audio could not be transcribed.")
        return text

    def add(self, message: Message, before: str | None) -> None:
        self._thread.add(message, before=before)
        if message.role == "user" and message.text:
            self._has_missed_words = False
        self._speech_queue.note_input()

    def remove(self, item_id: str) -> None:
        self._thread.remove(item_id)

    def respond(self, options: ReplyOptions) -> None:
        self._check_room(options, asides=len(self._asides), is_floor_taken=bool(self.reply))
        if not options.takes_floor:
            aside = self._compose(options)
            self._asides[aside.id] = aside
            aside.release()
            return
        if self._has_missed_words and options.history is None and not options.overrides.is_aside:
            self._has_missed_words, words = False, self.agent.repeat_phrase
            reply = self._recitation(words, options)
            reply.pending_reply = PendingReply(words=words)
        else:
            reply = self._compose(options)
            reply.pending_reply = PendingReply(options)
        self._answer(reply)

    def answer_when_free(self) -> None:
        self._speech_queue.add_after_tools(PendingReply())

    def take_over(self, earlier: "BaseEngine", pending_reply: PendingReply | None) -> None:
        """Go on with a call that another engine began."""
        self._outputs |= earlier._outputs
        self._has_missed_words |= earlier._has_missed_words
        self._context.unreported.add(earlier._context.unreported.take())
        if pending_reply:
            self._speech_queue.add_after_tools(pending_reply)

    def recite(self, text: str) -> None:
        while self.reply:
            self.reply.end(Outcome.CANCELLED)
        reply = self._recitation(text, self.options.reply)
        reply.pending_reply = PendingReply(words=text)
        self._release(reply)

    def answer_silence(self, milliseconds: int) -> None:
        message, now = Message.of("user", SILENCE, tags=[SPOKEN]), round(self.received_ms)
        self._emit(TimedOut(message.id, max(0, now - milliseconds), now))
        self.add(message, before=None)
        self._emit(InputCommitted(message))
        if (detection := self.options.turn_detection) and detection.create_response:
            self.respond(self.options.reply)

    def cancel(self, reply_id: str | None = None) -> None:
        reply = self._asides.get(reply_id or "", self.reply)
        if not reply or reply_id not in (None, reply.id):
            # LiveKit knows that this is harmless only by its first words.
            message = "Cancellation failed: there is no such response in progress."
            raise Refused("response_cancel_not_active", message)
        reply.end(Outcome.CANCELLED)

    def interrupt(self) -> None:
        if self.reply:
            self.reply.end(Outcome.INTERRUPTED)

    def truncate(self, item_id: str, heard_ms: int) -> None:
        output = self._find_output(item_id)
        if not (output and output.spoken):
            raise Refused("invalid_value", "Only this call's spoken replies can be cut.", "item_id")
        is_playing = bool(self.reply and self.reply.output is output)
        slack = CLIENT_CLOCK_SLACK_SECONDS if is_playing or output.was_cut else 0.001
        if heard_ms / 1000 > output.sent_seconds + slack:
            length = f"The item has only {output.sent_seconds * 1000:.0f} ms of audio."
            raise Refused("invalid_value", length, "audio_end_ms")
        if self.reply and is_playing:
            self.reply.end(Outcome.CANCELLED)
        self._cut(output, min(heard_ms / 1000, output.sent_seconds))

    def recording(self, item_id: str) -> AudioSegment | None:
        output = self._outputs.get(item_id)
        return self._recordings.get(item_id, output.heard_seconds if output else None)

    def _check_room(self, options: ReplyOptions, *, asides: int, is_floor_taken: bool) -> None:
        if options.takes_floor and is_floor_taken:
            which = f"The response {self.reply.id}" if self.reply else "A response"
            raise Refused(
                "conversation_already_has_active_response",
                f"{which} is in progress. Wait for it, or cancel it.",
            )
        if not options.takes_floor and asides >= MOST_ASIDES:
            limit = f"At most {MOST_ASIDES} out-of-band responses run at once."
            raise Refused("rate_limit_exceeded", limit)

    def _find_output(self, item_id: str) -> Output | None:
        current = {output.id: output for output in (self.reply.placed if self.reply else [])}
        return current.get(item_id) or self._outputs.get(item_id)

    def _cut(self, output: Output, seconds: float) -> None:
        self._thread.replace(output.cut(seconds))

    def _answer(self, reply: SpeechHandle) -> None:
        if not reply.options.overrides.is_aside:
            self._speech_queue.pending_reply = None
        self._release(reply)

    def _release(self, reply: SpeechHandle) -> None:
        self.reply = reply
        reply.release()

    def _ended(self, reply: SpeechHandle, outcome: Outcome) -> None:
        self._outputs.update((output.id, output) for output in reply.outputs)
        if not self._asides.pop(reply.id, None):
            self.reply = None
            after_reply(self._first_agent, self._thread)
            self._speech_queue.note_reply(reply, outcome)
            self._on_floor_free(outcome)

    @abstractmethod
    def _on_floor_free(self, outcome: Outcome) -> None: ...
