"""The cascade's side of a call: it decides when there is a reply, and to what."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from antiphon_agents import Agent, Message, Thread
from antiphon_agents.messages import LANGUAGE, SPOKEN
from antiphon_agents.tool_loop import ToolLoop

from ...audio.pcm import AudioSegment
from ...languages.speakable import speakable
from ...session.events import Emit, InputCommitted, InputTranscribed, Outcome, TurnTimed
from ...session.options import CallOptions, PendingReply, ReplyOptions
from ...session.playout import Pace, Playout
from ...session.speech_handle import SpeechHandle
from ...speech.base import ANY_LANGUAGE, Hints, Speech, Voice
from ...speech.whole import pieces
from ..base import BaseEngine
from .language import AUTO, voice_for
from .listener import Heard, Listener
from .quota import InferenceQuota
from .reply import CascadeContext, CascadeReply
from .stage_timer import StageTimer
from .text_aggregator import recite

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Draft:
    reply: CascadeReply
    history: tuple[Message, ...]


class Cascade(BaseEngine):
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
        self._quota = InferenceQuota(speech.load)
        self._listener = Listener(speech, self._quota, self, self._tasks, emit, may_speak)
        self._cascade = CascadeContext(speech, self._quota, self._listener, self._report_timing)
        self._draft: _Draft | None = None
        self._discarded_drafts = 0
        self._later_items: deque[str] = deque()
        """Those that were added behind input which the listener has yet to understand."""
        self._requests: dict[object, ReplyOptions] = {}
        """Replies that were asked for behind such input."""
        self._request_at_failure: object | None = None
        self._listener.recognizer.language = (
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

    async def hear(self, audio: AudioSegment) -> None:
        await self._listener.hear(audio)

    async def commit_input(self) -> None:
        self._listener.commit()

    def clear_input(self) -> None:
        self._listener.clear()

    def holding_input(self) -> AbstractAsyncContextManager[None]:
        return self._listener.holding()

    def add(self, message: Message, before: str | None) -> None:
        super().add(message, before)
        if not before:
            self._later_items.append(message.id)
            self._listener.in_order(partial(self._later_items.remove, message.id))

    def respond(self, options: ReplyOptions) -> None:
        if not self._listener.is_behind:
            super().respond(options)
            return
        detection = self.options.turn_detection
        goes_on = bool(self.reply) and not (detection and detection.interrupt_response)
        asides = len(self._asides) + sum(not each.takes_floor for each in self._requests.values())
        self._check_room(
            options, asides=asides, is_floor_taken=goes_on or bool(self._floor_request)
        )
        self._requests[key := object()] = options
        self._listener.in_order(partial(self._grant, key))

    def cancel(self, reply_id: str | None = None) -> None:
        """A reply that is still waiting for the caller's words begins, so that it can end."""
        if reply_id or not (key := self._floor_request):
            super().cancel(reply_id)
            return
        if self.reply:
            self.reply.end(Outcome.CANCELLED)
        self._grant(key)
        if self.reply:
            self.reply.end(Outcome.CANCELLED)

    @property
    def _floor_request(self) -> object | None:
        return next((key for key, each in self._requests.items() if each.takes_floor), None)

    def _grant(self, key: object) -> None:
        if not (options := self._requests.pop(key, None)):
            return
        if options.takes_floor and self.reply:
            self._speech_queue.add(PendingReply(options))
        else:
            super().respond(options)

    async def _transcribe(self, audio: AudioSegment) -> str | None:
        texts = []
        for piece in pieces(audio):
            if (text := await self._listener.recognizer.transcribe(piece)) is None:
                return None
            texts.append(text)
        return " ".join(texts).strip()

    # The listener's Dialogue

    @property
    def expects_backchannels(self) -> bool:
        reply = self.reply
        return bool(reply and reply.has_sounded and not (reply.output and reply.output.just_asked))

    def draft(self, heard: Heard) -> None:
        if self._speculate and self._quota.may_draft:
            history, message = tuple(self._thread.messages), self._as_message(heard)
            reply = self._reply_to([*history, message], self.options.reply, heard.timer)
            self._draft = _Draft(reply, history)

    def drop_draft(self) -> None:
        if self._draft:
            self._draft.reply.discard()
            self._context.unreported.add(self._draft.reply.usage)
            self._draft = None
            self._discarded_drafts += 1

    def take_turn(
        self, heard: Heard, audio: AudioSegment, seconds: float, *, respond: bool
    ) -> None:
        draft, options, message = self._draft, self.options.reply, self._as_message(heard)
        before = next((each for each in self._later_items if self._thread.find(each)), None)
        is_current = (
            draft
            and not before
            and (draft.history, draft.reply.options) == (self._thread.messages, options)
        )
        has_failed, request = heard.text is None, self._floor_request
        self._thread.add(message, before=before)
        self._speech_queue.note_input()
        # One reply to several turns would be an answer to a part, if any of them failed.
        self._request_at_failure = request if has_failed else self._request_at_failure
        is_pending = self._request_at_failure in self._requests or bool(
            self._speech_queue.pending_reply
        )
        self._has_missed_words = has_failed or (self._has_missed_words and is_pending)
        self._recordings.add(message.id, audio)
        self._emit(InputCommitted(message, before))
        self._emit(InputTranscribed(message, seconds, has_failed))
        if not respond or request:
            return
        if self.reply:
            self._speech_queue.add(PendingReply())
        elif self._has_missed_words:
            super().respond(options)
        elif draft and is_current:
            self._draft = None
            self._answer(draft.reply)
        else:
            self.drop_draft()
            self._answer(self._reply_to(self._thread.messages, options, heard.timer))

    # Language

    def _give_hints(self) -> None:
        agent, options = self.agent, self.options
        pinned = agent.language if agent.language not in (None, AUTO) else options.language
        words = *agent.vocabulary, *options.vocabulary
        self._listener.recognizer.hints = Hints(words, pinned, prompt=options.transcription_prompt)

    def _voice(self, language: str | None) -> Voice:
        return voice_for(self.agent, self._speech, self.options.reply.voice, language)

    @property
    def _language(self) -> str | None:
        """The caller's, provided that we have a voice for it."""
        heard = self._listener.recognizer.language
        return (self.options.reply.spoken and self._voice(heard).language) or heard

    def _as_message(self, heard: Heard) -> Message:
        tags = [SPOKEN, f"{LANGUAGE}{self._language}"] if self.agent.language == AUTO else [SPOKEN]
        return replace(Message.of("user", heard.text or "", tags=tags), id=heard.item_id)

    # Replies

    def _tool_loop(self, options: ReplyOptions) -> ToolLoop:
        return ToolLoop(
            self._first_agent,
            self._thread,
            options.overrides,
            in_call=True,
            spoken=options.spoken,
            spoken_form=self._spoken_form,
        )

    def _spoken_form(self, text: str) -> str:
        """In no language, whose rules would cost time and only reword what there is to say."""
        return speakable(text, ANY_LANGUAGE, self.agent.pronunciations)

    def _compose(self, options: ReplyOptions) -> CascadeReply:
        history = self._thread.messages if options.history is None else options.history
        return self._reply_to(history, options)

    def _reply_to(
        self, history: Sequence[Message], options: ReplyOptions, timer: StageTimer | None = None
    ) -> CascadeReply:
        loop = self._tool_loop(options)
        steps, language = loop.run(history), self._language
        return CascadeReply(
            self._context, self._cascade, steps, options, timer, language, lambda: loop.usage
        )

    def _recitation(self, text: str, options: ReplyOptions) -> CascadeReply:
        return CascadeReply(self._context, self._cascade, recite(text), options)

    def _release(self, reply: SpeechHandle) -> None:
        super()._release(reply)
        self._listener.set_replying(True)

    def _on_floor_free(self, outcome: Outcome) -> None:
        self._listener.set_replying(False)
        self._give_hints()
        if outcome is Outcome.COMPLETED:
            self._quota.reset()

    def _report_timing(self, timer: StageTimer) -> None:
        timing = TurnTimed(timer.stages_ms, self._discarded_drafts)
        self._discarded_drafts = 0
        stages = ", ".join(f"{stage} {ms}" for stage, ms in timing.stages_ms.items() if ms)
        logger.info(
            "Answered in %d ms (%s); %d discarded model calls",
            sum(timing.stages_ms.values()),
            stages,
            timing.discarded_model_calls,
        )
        self._emit(timing)
