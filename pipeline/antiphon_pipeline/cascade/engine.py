"""The cascade's side of a call: it decides when there is a reply, and to what."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from antiphon_agents import Agent, Message, Thread
from antiphon_agents.messages import LANGUAGE, SPOKEN
from antiphon_agents.tool_loop import ToolLoop

from ..audio import Audio
from ..delivery import Delivery
from ..events import Emit, InputCommitted, InputTranscribed, Outcome, TurnTimed
from ..host import Host
from ..options import CallOptions, Debt, ReplyOptions
from ..playout import Pace, Playout
from ..speech.base import Hints, Speech, Voice
from ..speech.whole import pieces
from .language import AUTO, voice_for
from .listener import Heard, Listener
from .reply import Reply, Voicing
from .script import recite
from .share import Share
from .stopwatch import Stopwatch

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Draft:
    reply: Reply
    history: tuple[Message, ...]


class Cascade(Host):
    def __init__(
        self,
        agent: Agent,
        thread: Thread,
        speech: Speech,
        emit: Emit,
        *,
        pace: Pace,
        speculate: bool = True,
    ) -> None:
        may_speak = asyncio.Event()
        super().__init__(agent, thread, emit, Playout(pace, may_speak))
        self._speech, self._speculate = speech, speculate
        self._share = Share(speech.load)
        self._listener = Listener(speech, self._share, self, self._tasks, emit, may_speak)
        self._voicing = Voicing(speech, self._share, self._listener, self._report_timing)
        self._draft: _Draft | None = None
        self._discarded_drafts = 0
        self._listener.hearing.language = (
            thread.context.get("language") or self._voice(None).language
        )
        self.configure(self.options)

    @property
    def quiet(self) -> asyncio.Event:
        return self._listener.quiet

    @property
    def received_ms(self) -> float:
        return self._listener.received_ms

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with super().running():
            if self.options.answers:
                self._tasks.create_task(self._tool_loop(self.options.reply).warm_up())
            try:
                yield
            finally:
                self._listener.stop_watching()

    # Commands

    def configure(self, options: CallOptions) -> None:
        super().configure(options)
        self._give_hints()
        self._listener.configure(options.turn_detection)

    async def hear(self, audio: Audio) -> None:
        await self._listener.hear(audio)

    async def commit_input(self) -> None:
        await self._listener.commit()

    def clear_input(self) -> None:
        self._listener.clear()

    async def transcribe(self, audio: Audio) -> str:
        return " ".join([await self._listener.hearing.transcribe(p) for p in pieces(audio)]).strip()

    # The listener's Dialogue

    @property
    def expects_backchannels(self) -> bool:
        reply = self.reply
        return bool(reply and reply.has_sounded and not (reply.output and reply.output.just_asked))

    def draft(self, heard: Heard) -> None:
        if self._speculate and self._share.may_draft:
            history, message = tuple(self._thread.messages), self._as_message(heard)
            reply = self._reply_to([*history, message], self.options.reply, heard.stopwatch)
            self._draft = _Draft(reply, history)

    def drop_draft(self) -> None:
        if self._draft:
            self._draft.reply.discard()
            self._draft = None
            self._discarded_drafts += 1

    def take_turn(self, heard: Heard, audio: Audio, seconds: float, *, respond: bool) -> None:
        draft, options, message = self._draft, self.options.reply, self._as_message(heard)
        is_current = draft and (draft.history, draft.reply.options) == (
            self._thread.messages,
            options,
        )
        self.add(message, before=None)
        self._recordings.add(message.id, audio)
        self._emit(InputCommitted(message))
        self._emit(InputTranscribed(message, seconds))
        if respond and self.reply:
            self._lulls.owe(Debt())
        elif respond and draft and is_current:
            self._draft = None
            self._answer(draft.reply)
        elif respond:
            self.drop_draft()
            self._answer(self._reply_to(self._thread.messages, options, heard.stopwatch))

    # Language

    def _give_hints(self) -> None:
        agent, options = self.agent, self.options
        pinned = agent.language if agent.language not in (None, AUTO) else options.language
        words = *agent.vocabulary, *options.vocabulary
        self._listener.hearing.hints = Hints(words, pinned, prompt=options.transcription_prompt)

    def _voice(self, language: str | None) -> Voice:
        return voice_for(self.agent, self._speech, self.options.reply.voice, language)

    @property
    def _language(self) -> str | None:
        """The caller's, provided that we have a voice for it."""
        heard = self._listener.hearing.language
        return (self.options.reply.spoken and self._voice(heard).language) or heard

    def _as_message(self, heard: Heard) -> Message:
        tags = [SPOKEN, f"{LANGUAGE}{self._language}"] if self.agent.language == AUTO else [SPOKEN]
        return replace(Message.of("user", heard.text, tags=tags), id=heard.item_id)

    # Replies

    def _tool_loop(self, options: ReplyOptions) -> ToolLoop:
        return ToolLoop(self._first_agent, self._thread, options.layer, in_call=True)

    def _compose(self, options: ReplyOptions) -> Reply:
        history = self._thread.messages if options.history is None else options.history
        return self._reply_to(history, options)

    def _reply_to(
        self, history: Sequence[Message], options: ReplyOptions, stopwatch: Stopwatch | None = None
    ) -> Reply:
        steps = self._tool_loop(options).run(history)
        return Reply(self._setting, self._voicing, steps, options, stopwatch, self._language)

    def _recitation(self, text: str) -> Reply:
        return Reply(self._setting, self._voicing, recite(text), self.options.reply)

    def _release(self, reply: Delivery) -> None:
        super()._release(reply)
        self._listener.set_replying(True)

    def _on_floor_free(self, outcome: Outcome) -> None:
        self._listener.set_replying(False)
        self._give_hints()
        if outcome is Outcome.COMPLETED:
            self._share.forgive()

    def _report_timing(self, stopwatch: Stopwatch) -> None:
        timing = TurnTimed(stopwatch.stages_ms, self._discarded_drafts)
        self._discarded_drafts = 0
        stages = ", ".join(f"{stage} {ms}" for stage, ms in timing.stages_ms.items() if ms)
        logger.info(
            "Answered in %d ms (%s); %d discarded model calls",
            sum(timing.stages_ms.values()),
            stages,
            timing.discarded_model_calls,
        )
        self._emit(timing)
