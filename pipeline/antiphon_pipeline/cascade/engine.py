"""The cascade's side of a call: it decides when there is a reply, and to what."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from antiphon_agents import Agent, Message, Thread
from antiphon_agents.consulting.consultation import Consultation
from antiphon_agents.messages import LANGUAGE, SPOKEN
from antiphon_agents.tool_loop import ToolLoop
from antiphon_agents.tools.handoff import in_charge
from antiphon_agents.upkeep import after_reply

from ..audio import Audio
from ..engine import Refused
from ..events import Emit, InputCommitted, Outcome, TurnTimed
from ..options import CallOptions, ReplyOptions
from ..playout import Playout
from ..speech.base import Hints, Speech, Voice
from ..speech.whole import pieces
from ..tasks import Tasks
from .language import AUTO, voice_for
from .listener import Heard, Listener
from .news import News
from .output import Output
from .recordings import Recordings
from .reply import Reply, Setting
from .script import recite
from .share import Share
from .stopwatch import Stopwatch

logger = logging.getLogger(__name__)

CLIENT_CLOCK_SLACK_SECONDS = 5.0
"""A client that times playback by the clock also counts our pauses before an interruption."""


@dataclass(frozen=True)
class _Draft:
    reply: Reply
    history: tuple[Message, ...]


class Cascade:
    def __init__(
        self,
        agent: Agent,
        thread: Thread,
        speech: Speech,
        emit: Emit,
        *,
        lead_seconds: float,
        speculate: bool = True,
    ) -> None:
        self._first_agent, self._thread, self._speech = agent, thread, speech
        self._emit, self._speculate = emit, speculate
        self._options = CallOptions()
        self._tasks = Tasks()
        self._share = Share(speech.load)
        self._listener = Listener(speech, self._share, self, self._tasks, emit)
        self._recordings = Recordings()
        self._setting = Setting(
            lambda: self._agent,
            thread,
            speech,
            self._share,
            self._listener,
            Playout(lead_seconds, self._listener.may_speak),
            self._recordings,
            self._tasks,
            emit,
            on_first_sound=self._report_timing,
            on_end=self._reply_ended,
        )
        self._reply: Reply | None = None
        self._draft: _Draft | None = None
        self._discarded_drafts = 0
        self._outputs: dict[str, Output] = {}
        self._owes_reply = False
        self._may_prompt = True
        self._news = News(thread, emit, self._watch_lull)
        self._being_told: Consultation | None = None
        self._lull: asyncio.Task[None] | None = None
        self._listener.hearing.language = (
            thread.context.get("language") or self._voice(None).language
        )
        self.configure(self._options)

    @property
    def _agent(self) -> Agent:
        return in_charge(self._first_agent, self._thread)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._tasks.running():
            self._tasks.create_task(self._tool_loop(self._options.reply).warm_up())
            self._tasks.create_task(self._news.follow())
            if self._agent.greeting:
                self._recite(self._agent.greeting)
            self._watch_lull()
            try:
                yield
            finally:
                self._listener.stop_watching()
                if self._reply:
                    self._reply.end(Outcome.CANCELLED)

    # Commands

    def configure(self, options: CallOptions) -> None:
        self._options = options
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

    def add(self, message: Message, before: str | None) -> None:
        self._thread.add(message, before=before)
        self._may_prompt = True
        self._watch_lull()

    def remove(self, item_id: str) -> None:
        self._thread.remove(item_id)

    def respond(self, options: ReplyOptions) -> None:
        if self._reply:
            raise Refused(
                "conversation_already_has_active_response",
                f"The response {self._reply.id} is in progress. Wait for it, or cancel it.",
            )
        self._answer(self._compose(self._thread.messages, options))

    def cancel(self, reply_id: str | None = None) -> None:
        if not self._reply or reply_id not in (None, self._reply.id):
            raise Refused("response_cancel_not_active", "There is no such response in progress.")
        self._reply.end(Outcome.CANCELLED)

    def truncate(self, item_id: str, heard_ms: int) -> None:
        output = self._find_output(item_id)
        if not (output and output.spoken):
            raise Refused("invalid_value", "Only this call's spoken replies can be cut.", "item_id")
        is_playing = bool(self._reply and self._reply.output is output)
        slack = CLIENT_CLOCK_SLACK_SECONDS if is_playing or output.was_cut else 0.001
        if heard_ms / 1000 > output.sent_seconds + slack:
            length = f"The item has only {output.sent_seconds * 1000:.0f} ms of audio."
            raise Refused("invalid_value", length, "audio_end_ms")
        if self._reply and is_playing:
            self._reply.end(Outcome.CANCELLED)
        self._thread.replace(output.cut(min(heard_ms / 1000, output.sent_seconds)))

    def recording(self, item_id: str) -> Audio | None:
        output = self._outputs.get(item_id)
        return self._recordings.get(item_id, output.heard_seconds if output else None)

    # The listener's Dialogue

    @property
    def expects_backchannels(self) -> bool:
        reply = self._reply
        return bool(reply and reply.has_sounded and not (reply.output and reply.output.just_asked))

    def interrupt(self) -> None:
        if self._reply:
            self._reply.end(Outcome.INTERRUPTED)

    def draft(self, heard: Heard) -> None:
        if self._speculate and self._share.may_draft:
            history, message = tuple(self._thread.messages), self._as_message(heard)
            reply = self._compose([*history, message], self._options.reply, heard.stopwatch)
            self._draft = _Draft(reply, history)

    def drop_draft(self) -> None:
        if self._draft:
            self._draft.reply.discard()
            self._draft = None
            self._discarded_drafts += 1

    def take_turn(self, heard: Heard, audio: Audio, seconds: float, *, respond: bool) -> None:
        draft, options, message = self._draft, self._options.reply, self._as_message(heard)
        is_current = draft and (draft.history, draft.reply.options) == (
            self._thread.messages,
            options,
        )
        self.add(message, before=None)
        self._recordings.add(message.id, audio)
        self._emit(InputCommitted(message, seconds))
        if respond and self._reply:
            self._owes_reply = True
        elif respond and draft and is_current:
            self._draft = None
            self._answer(draft.reply)
        elif respond:
            self.drop_draft()
            self._answer(self._compose(self._thread.messages, options, heard.stopwatch))

    # Language

    def _give_hints(self) -> None:
        agent, options = self._agent, self._options
        pinned = agent.language if agent.language not in (None, AUTO) else options.language
        self._listener.hearing.hints = Hints((*agent.vocabulary, *options.vocabulary), pinned)

    def _voice(self, language: str | None) -> Voice:
        return voice_for(self._agent, self._speech, self._options.reply.voice, language)

    @property
    def _language(self) -> str | None:
        """The caller's, provided that we have a voice for it."""
        heard = self._listener.hearing.language
        return self._voice(heard).language if self._options.reply.spoken else heard

    def _as_message(self, heard: Heard) -> Message:
        tags = [SPOKEN, f"{LANGUAGE}{self._language}"] if self._agent.language == AUTO else [SPOKEN]
        return replace(Message.of("user", heard.text, tags=tags), id=heard.item_id)

    # Replies

    def _tool_loop(self, options: ReplyOptions) -> ToolLoop:
        return ToolLoop(self._first_agent, self._thread, options.layer, in_call=True)

    def _compose(
        self, history: Sequence[Message], options: ReplyOptions, stopwatch: Stopwatch | None = None
    ) -> Reply:
        steps = self._tool_loop(options).run(history)
        return Reply(self._setting, steps, options, stopwatch, self._language)

    def _answer(self, reply: Reply) -> None:
        self._owes_reply = False
        self._release(reply)

    def _recite(self, text: str) -> None:
        self._release(Reply(self._setting, recite(text), self._options.reply))

    def _release(self, reply: Reply) -> None:
        self._reply = reply
        self._listener.set_replying(True)
        reply.release()

    def _reply_ended(self, reply: Reply, outcome: Outcome) -> None:
        self._reply = None
        self._listener.set_replying(False)
        self._outputs.update((output.id, output) for output in reply.outputs)
        told, self._being_told = self._being_told, None
        if told and (reply.has_sounded or outcome is not Outcome.INTERRUPTED):
            self._news.note_offer(told, was_heard=outcome is Outcome.COMPLETED)
        self._give_hints()
        after_reply(self._first_agent, self._thread)
        if outcome is Outcome.COMPLETED:
            self._share.forgive()
        if outcome is Outcome.INTERRUPTED and (tools := self._thread.running_tools):
            self._tasks.create_task(self._follow_up(tools.values()))
        self._watch_lull()

    async def _follow_up(self, tools: Iterable[asyncio.Task[Any]]) -> None:
        """The reply that was waiting for these tools is gone, but the caller is still owed it."""
        await asyncio.wait(tools)
        detection = self._options.turn_detection
        self._owes_reply = bool(detection and detection.create_response)
        self._watch_lull()

    def _watch_lull(self) -> None:
        if self._lull:
            self._lull.cancel()
        self._lull = self._tasks.create_task(self._fill_lull())

    async def _fill_lull(self) -> None:
        """Once nobody is speaking, give a reply that is owed, or news, or the idle prompt."""
        prompt = self._agent.idle_prompt if self._may_prompt else None
        if self._news.next and not self._owes_reply:
            await self._wait_for_quiet()
            await asyncio.sleep(self._news.gap_seconds)
        elif prompt and not self._owes_reply:
            await asyncio.sleep(self._agent.idle_seconds)
        await self._wait_for_quiet()
        if self._reply:
            return
        if self._owes_reply:
            self.respond(self._options.reply)
        elif news := self._news.next:
            self._being_told = news
            self._recite(self._news.words(news, self._agent.phrases))
        elif prompt and not (self._thread.running_tools or self._news.is_expected):
            self._may_prompt = False
            self._recite(prompt)

    async def _wait_for_quiet(self) -> None:
        while not self._listener.quiet.is_set():
            await self._listener.quiet.wait()

    def _find_output(self, item_id: str) -> Output | None:
        current = self._reply.outputs if self._reply else []
        return next(
            (output for output in current if output.id == item_id), self._outputs.get(item_id)
        )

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
