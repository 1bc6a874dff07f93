"""The bridge's side of a call.

The thread and the client's options are the truth, and upstream holds a copy. A command changes the
truth and passes the change on if it can, so a new connection needs only the whole copy again.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from antiphon_agents import Agent, AntiphonError, Message, Thread, ToolCall
from antiphon_agents.metrics import provider_errors
from antiphon_agents.realtime.upstream import Upstream
from antiphon_agents.realtime.wire import recent_history, with_results_cut
from antiphon_agents.tool_calls import ToolRunner, client_tools
from antiphon_agents.upkeep import prepare

from ...audio.pcm import AudioSegment
from ...session.engine import Unavailable
from ...session.events import Emit, Failed, Outcome, TurnTimed
from ...session.options import CallOptions, PendingReply, ReplyOptions
from ...session.output import Output
from ...session.playout import Pace, Playout
from ...session.speech_handle import SpeechHandle
from ..base import BaseEngine
from . import session
from .apart import transcribe_apart
from .connection import Connection, Json, Lost, describe, open_connection
from .inputs import Inputs
from .item_sync import ItemSync
from .outage import UNAVAILABLE, OutageApology
from .reply import BridgeContext, BridgeReply
from .responses import UpstreamResponse, UpstreamResponses

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 30
RETRY_SECONDS = (0, 0.25, 0.5, 1, 2)
STEADY_SECONDS = 30
"""A connection that ends sooner, and finished no response, counts as part of an outage."""
RENEW_BEFORE_SECONDS = 180
SETTLE_SECONDS = 0.7
"""After upstream's own wait for the end of a turn."""
TRANSCRIPT_SECONDS = 3
RESPONSE_SECONDS = 3
"""For upstream to begin its answer to a turn, before we ask for one."""
FIRST_APOLOGY_SECONDS, NEXT_APOLOGY_SECONDS = 4, 10
"""Of silence in an outage."""
WATCH_SECONDS = 0.5
HARMLESS_CODES = ("response_cancel_not_active", "session_expired")


class Bridge(BaseEngine):
    _carries_audio = True

    def __init__(
        self,
        agent: Agent,
        thread: Thread,
        upstream: Upstream,
        emit: Emit,
        *,
        pace: Pace,
        patience_seconds: float = PATIENCE_SECONDS,
        has_fallback: bool = False,
    ) -> None:
        super().__init__(agent, thread, emit, Playout(pace, chunk_seconds=pace.lead_seconds / 2))
        self._upstream, self._patience = upstream, patience_seconds
        self._has_fallback, self._clock = has_fallback, asyncio.get_running_loop().time
        self._connection: Connection | None = None
        self._attempts = 0
        """At a connection, since one last worked."""
        self._unanswered_since: float | None = None
        """Upstream has found a turn, and has not begun its answer."""
        self._is_connected = asyncio.Event()
        self._session: session.Flat = {}
        """What upstream has been told."""
        self._sounding: ReplyOptions | None = None
        """Those of a reply under way, since upstream takes voice and speed by the session."""
        self._has_spoken = self._has_worked = False
        self._item_sync = ItemSync(thread, self._send)
        self._rounds = UpstreamResponses(self._send, self._take_unasked, self._context.unreported)
        self.inputs = Inputs(
            thread, self._item_sync, self._recordings, self._send, emit, self._note_turn
        )
        self._next_replies: deque[BridgeReply] = deque()
        self._bridge_context = BridgeContext(
            self._item_sync,
            self._rounds,
            ToolRunner(agent, thread, in_call=True),
            self._request,
            self._is_clients,
            self._before_tools,
            self._after_tools,
            self._wait_for_transcripts,
            lambda: self.options.output_encoding,
            self._report,
            self._report_timing,
            self._carries_audio,
        )
        self._timed_turn_at = self.inputs.stopped_at

    @property
    def quiet(self) -> asyncio.Event:
        return self.inputs.quiet

    @property
    def received_ms(self) -> float:
        return self.inputs.received_ms

    @property
    def pending_reply(self) -> PendingReply | None:
        """The reply that the caller is waiting for."""
        other = PendingReply() if self._unanswered_since or self._thread.running_tools else None
        return self.reply.pending_reply if self.reply else self._speech_queue.pending_reply or other

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with super().running():
            self._tasks.create_task(self._stay_connected())
            self._tasks.create_task(self._apologize_in_outages())
            try:
                yield
            finally:
                self._is_connected.set()  # nothing is left to wait for
                while self._next_replies:
                    self._next_replies.pop().discard()
            await self._wait_for_transcripts()  # the caller's last words belong in the thread

    # Commands

    def configure(self, options: CallOptions) -> None:
        super().configure(options)
        self.inputs.use(options.input_encoding, is_manual=not options.turn_detection)
        self._update_upstream()

    async def hear(self, audio: AudioSegment) -> None:
        self.inputs.hear(audio)
        if self.inputs.is_backed_up:
            await self._is_connected.wait()
        if self._connection:
            await self._connection.drain()

    async def commit_input(self) -> None:
        self.inputs.commit()

    def clear_input(self) -> None:
        self.inputs.clear()

    async def _transcribe(self, audio: AudioSegment) -> str | None:
        try:
            return await transcribe_apart(self._upstream, self._wanted_session, audio)
        except Lost as error:
            self._report_transcription(str(error))
            return None

    def add(self, message: Message, before: str | None) -> None:
        super().add(message, before)
        self._update_upstream()

    def remove(self, item_id: str) -> None:
        super().remove(item_id)
        self.inputs.forget(item_id)
        self._item_sync.delete(item_id)

    # The connection

    async def _stay_connected(self) -> None:
        down_since = self._clock()
        while True:
            began, self._has_worked = self._clock(), False
            try:
                await self._hold_connection()
            except Lost as error:
                provider_errors.labels("upstream").inc()
                if self._has_worked or self._clock() - began > STEADY_SECONDS:
                    down_since, self._attempts = self._clock(), 0
                if error.is_lasting or self._clock() - down_since > self._patience:
                    logger.error("%s is unavailable: %s", self._upstream.url.host, error)
                    if apology := self._apologize_for_outage():
                        await apology.has_ended.wait()
                    raise Unavailable(UNAVAILABLE) from None
                logger.warning("Connecting to %s again: %s", self._upstream.url.host, error)
            await asyncio.sleep(RETRY_SECONDS[min(self._attempts, len(RETRY_SECONDS) - 1)])
            self._attempts += 1

    async def _apologize_in_outages(self) -> None:
        """Without a connection we cannot tell whether the caller has spoken, so they may have."""
        silence, limit = 0.0, FIRST_APOLOGY_SECONDS
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            keeps_breaking = self._attempts > 1 and not self._has_worked and bool(self.reply)
            if self._connection and not keeps_breaking:
                silence, limit = 0, FIRST_APOLOGY_SECONDS
            elif self._context.playout.unheard_seconds or not (self.reply or self._answers_turns):
                silence = 0
            elif (silence := silence + WATCH_SECONDS) >= limit:
                silence, limit = 0, NEXT_APOLOGY_SECONDS
                self._apologize_for_outage()

    def _apologize_for_outage(self) -> OutageApology | None:
        """A reply that is waiting for upstream gives way, and is asked for again afterwards."""
        options = self.options.reply
        is_spoken = options.spoken and (not self.reply or self.reply.options.spoken)
        is_wanted = self.options.answers and self.agent.apology and not self._has_fallback
        if isinstance(self.reply, OutageApology):
            return self.reply
        if not (is_spoken and is_wanted and self._carries_audio):
            return None
        while self.reply:
            self.reply.end(Outcome.BROKEN_OFF)
        self._release(apology := OutageApology(self._context, options))
        return apology

    async def _hold_connection(self) -> None:
        async with open_connection(self._upstream, self._upstream.url) as connection:
            self._session = self._wanted_session | {session.DETECTION: None}
            self._session.pop(session.VOICE)
            begun = await session.begin_session(connection, self._upstream, self._session)
            self._connection, self._has_spoken = connection, False
            self.inputs.restore(recent_history(self.agent, self._thread))
            self._item_sync.show_notes(self.options.reply.overrides.notes_for(self.agent))
            if self._unanswered_since and not self._next_replies:
                self._speech_queue.pending_reply = (
                    self._speech_queue.pending_reply or PendingReply()
                )
            self._update_upstream()
            self.inputs.go_live()
            await self._follow(connection, begun.get("expires_at"))

    async def _follow(self, connection: Connection, expires_at: float | None) -> None:
        watching = self._tasks.create_task(self._watch(connection, expires_at))
        self._rounds.go_live()
        self._is_connected.set()
        self._speech_queue.watch()
        try:
            while True:
                event = await connection.receive()
                try:
                    self._take(event)
                except (LookupError, TypeError, AttributeError) as error:
                    raise Lost(f"its {event['type']} is malformed: {error!r}") from error
        finally:
            watching.cancel()
            self._connection = None
            self._is_connected.clear()
            self.inputs.lose_connection()
            self._rounds.lose_connection()

    async def _watch(self, connection: Connection, expires_at: float | None) -> None:
        """End a connection that has gone silent, or in a silence one that is about to expire."""
        while not self._rounds.fail_stalled(self.agent.model_timeout):
            self._chase_turn()
            is_old = expires_at and time.time() > expires_at - RENEW_BEFORE_SECONDS
            is_idle = (
                self.quiet.is_set() and self.inputs.transcribed.is_set() and not self.pending_reply
            )
            if is_old and self._has_worked and is_idle:
                connection.drop("its session is about to expire")
                return
            await asyncio.sleep(WATCH_SECONDS)
        self._has_worked = False
        connection.drop("it has gone silent")

    def _chase_turn(self) -> None:
        """Upstream owes each turn a transcript and an answer."""
        if self.inputs.fail_overdue():
            self._report_transcription("no transcript came")
        if not self._unanswered_since:
            return
        if self.reply or not self.quiet.is_set():
            self._unanswered_since = self._clock()
        elif self._clock() - self._unanswered_since >= RESPONSE_SECONDS:
            self._speech_queue.add(PendingReply())

    def _send(self, kind: str, **fields: Any) -> None:
        if self._connection:
            self._connection.send(kind, **fields)

    @property
    def _wanted_session(self) -> session.Flat:
        wanted = session.wanted_session(self.agent, self.options, self._upstream)
        return wanted | session.sound(self.agent, self._sounding or self.options.reply)

    def _update_upstream(self) -> None:
        if not self._connection:
            return
        changes = {k: v for k, v in self._wanted_session.items() if self._session.get(k) != v}
        if self._rounds.is_busy:  # these have to wait for its end
            changes = {k: v for k, v in changes.items() if k not in (session.VOICE, session.SPEED)}
        if session.VOICE in changes and self._has_spoken:  # only a new session can have another
            self._has_worked = True
            self._connection.drop("another voice needs a new session")
        elif changes:
            self._session |= changes
            session.send_update(self._send, changes)
        self._item_sync.show_notes(self.options.reply.overrides.notes_for(self.agent))
        self._item_sync.catch_up()

    def _take(self, event: Json) -> None:
        kind = event["type"]
        if kind.startswith("response."):
            self._has_spoken |= kind == "response.output_audio.delta"
            self._rounds.take(event)
            if kind == "response.done":
                self._has_worked = True
                self._update_upstream()
        elif kind.startswith(("input_audio_buffer.", "conversation.item.input_audio_")):
            if (
                kind.endswith(".committed")
                and self._answers_turns
                and not self.inputs.is_committing
            ):
                self._unanswered_since = self._clock()
            elif kind.endswith(".failed"):  # the model has heard the audio itself, and answers it
                self._report_transcription(describe(self._upstream, event.get("error") or {}))
            self.inputs.take(event)
            self._rounds.send_waiting()
            detection = self.options.turn_detection
            if kind.endswith("speech_started") and detection and detection.interrupt_response:
                self.interrupt()
        elif kind == "error" and not self._rounds.take_error(error := event["error"]):
            self._take_error(error)

    def _take_error(self, error: Json) -> None:
        if error.get("code") == "input_audio_buffer_commit_empty":
            self.inputs.commit_failed(error.get("event_id") or "")
            self._rounds.send_waiting()
        elif str(error.get("param")) == f"session.{session.VOICE}":
            logger.warning("Upstream keeps its voice: %s", describe(self._upstream, error))
        elif error.get("type") != "invalid_request_error" or "session" in str(error.get("param")):
            self._emit(self._report(error))
        elif error.get("code") not in HARMLESS_CODES:
            logger.warning("Upstream refused an event: %s", describe(self._upstream, error))

    def _report(self, error: Json) -> Failed:
        provider_errors.labels("upstream").inc()
        logger.error("Upstream failed: %s", describe(self._upstream, error))
        return Failed("model_failed", "The upstream model failed; see the server's log.")

    def _report_transcription(self, cause: str) -> None:
        provider_errors.labels("transcription").inc()
        context = f"ANTIPHON_UPSTREAM_TRANSCRIBER is {self._upstream.transcriber}"
        logger.error("Upstream did not transcribe (%s): %s", context, cause)

    def _report_timing(self) -> None:
        """From the end of the turn, since only upstream knows when the caller fell silent."""
        if (stopped_at := self.inputs.stopped_at) > self._timed_turn_at:
            self._timed_turn_at, now = stopped_at, self._clock()
            self._emit(TurnTimed({"upstream": round((now - stopped_at) * 1000)}, 0))

    # Replies

    @property
    def _answers_turns(self) -> bool:
        return bool((detection := self.options.turn_detection) and detection.create_response)

    def _compose(self, options: ReplyOptions) -> SpeechHandle:
        return BridgeReply(self._context, self._bridge_context, options, None)

    def _recitation(self, text: str, options: ReplyOptions) -> SpeechHandle:
        return BridgeReply(self._context, self._bridge_context, options, text)

    def _note_turn(self) -> None:
        self._has_missed_words = False
        self._speech_queue.note_input()

    def _take_unasked(self, begun: UpstreamResponse) -> None:
        """Upstream is done with a reply long before the caller is, and may start on the next."""
        self._next_replies.append(
            BridgeReply(self._context, self._bridge_context, self.options.reply, begun)
        )
        if not self.reply:
            self._on_floor_free(Outcome.COMPLETED)

    def _on_floor_free(self, outcome: Outcome) -> None:
        if self._next_replies:
            self._answer(self._next_replies.popleft())

    def _ended(self, reply: SpeechHandle, outcome: Outcome) -> None:
        for output in (output for output in reply.outputs if output.was_cut):
            self._cut_upstream(output)
        if reply.options is self._sounding:
            self._sounding = None
            self._update_upstream()
        super()._ended(reply, outcome)

    def _answer(self, reply: SpeechHandle) -> None:
        if not reply.options.overrides.is_aside:
            self._unanswered_since = None
        super()._answer(reply)

    def _cut(self, output: Output, seconds: float) -> None:
        super()._cut(output, seconds)
        self._cut_upstream(output)

    def _cut_upstream(self, output: Output) -> None:
        self._item_sync.cut(output.id, output.heard_seconds)

    def _request(self, options: ReplyOptions) -> Json | None:
        """Only what differs from the session. None until upstream has the items that it names."""
        if options.history and self.inputs.is_committing:
            return None
        if options.spoken:
            self._sounding = options
        self._update_upstream()
        fields = session.response_fields(self.agent, options)
        request = {key: value for key, value in fields.items() if self._session.get(key) != value}
        if options.overrides.is_aside:
            request["conversation"] = "none"
        if options.history is not None:
            history = with_results_cut(options.overrides.history_for(self.agent, options.history))
            request["input"] = [self._item_sync.as_input(message) for message in history]
        return request

    def _is_clients(self, call: ToolCall, options: ReplyOptions) -> bool:
        return call.name in client_tools(self.agent, options.overrides)

    async def _before_tools(self, calls: Sequence[ToolCall]) -> None:
        """One with side effects waits until the caller is unlikely to take their words back."""
        tools = [tool for call in calls if (tool := self.agent.toolbox.get(call.name))]
        if any(tool.confirm for tool in tools):
            await self._wait_for_transcripts()
        if self.options.turn_detection and any(tool.side_effects for tool in tools):
            await asyncio.sleep(self.inputs.stopped_at + SETTLE_SECONDS - self._clock())

    async def _after_tools(self) -> None:
        try:
            await prepare(self.agent, self._thread)  # which may have changed
        except AntiphonError as error:
            logger.error("%s", error)
        self._update_upstream()

    async def _wait_for_transcripts(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(TRANSCRIPT_SECONDS):
                await self.inputs.transcribed.wait()
