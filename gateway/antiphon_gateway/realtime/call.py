"""One call, whatever carries it: the client's events go in, and the engine's come out."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from typing import Any

import pybase64

from antiphon_agents import Message, Thread
from antiphon_agents.tools.handoff import in_charge
from antiphon_pipeline.audio import Audio, Decoder, Encoder
from antiphon_pipeline.engine import Engine, Refused, Unavailable
from antiphon_pipeline.events import (
    Emit,
    Event,
    InputCommitted,
    InputTranscribed,
    InReply,
    ReplyEnded,
)
from antiphon_pipeline.tasks import Tasks

from ..calls.record import CallRecord, Outcome
from ..errors import ApiError, Json
from ..limits import Limits
from . import client_events as client
from .audience import Audience
from .conversation import Conversation, as_item
from .items import ItemReader
from .link import Link, Recipient, error_event, server_event
from .opening import SETUP_SECONDS, Opening
from .reporter import Reporter
from .response import ResponseRequest
from .session import Rules, call_options, describe, reply_options
from .shapes import Session
from .throttle import Throttle

OUR_ITEM_ID = re.compile(r"item_[0-9a-f]{24}")


class Replay(Exception):
    """The client is sending an earlier call's items again, and means to go on with that call."""

    def __init__(self, earlier: CallRecord, event: client.CreateItem) -> None:
        self.earlier, self.event = earlier, event


class Call:
    def __init__(
        self,
        rules: Rules,
        session: Session,
        thread: Thread,
        link: Link,
        create_engine: Callable[[Emit], Engine],
        record: CallRecord,
        limits: Limits,
    ) -> None:
        self.id, self.session_id, self.record = record.id, record.session_id, record
        self.agent, self.thread = rules.agent, thread
        self.audience = Audience(link, thread, rules)
        self.setup_failure: ApiError | None = None
        """With one, the call only apologises, and then ends with it."""
        self.has_begun, self.has_ended = asyncio.Event(), asyncio.Event()
        self.observers: list[Emit] = []
        self.on_audio: Callable[[Audio], None] = lambda _: None
        """Gets what the caller sends."""
        self._rules, self._link, self._limits = rules, link, limits
        self._throttle = Throttle(limits)
        self._failure: ApiError | None = None
        self._conversation = Conversation(thread)
        self._reporter = Reporter(session, self._conversation, self.audience)
        self.engine = create_engine(self._report)
        self._opening = Opening(self.engine, self._conversation, self._reporter)
        self.observers.append(self._opening.observe)
        self.find_replayed: Callable[[str], Awaitable[CallRecord | None]] | None = None
        """Looks up the first of our own items that the client sends, if it may be a replay."""
        self._replay: Replay | None = None
        self._replayed_event: client.CreateItem | None = None
        self._decoder = Decoder(session.audio.input.format.encoding)
        self._one_at_a_time = asyncio.Lock()
        self._adopt(session)
        self.greeting = in_charge(rules.agent, thread).greeting

    @property
    def _session(self) -> Session:
        return self._reporter.session

    async def run(self, *pumps: Coroutine[Any, Any, None]) -> None:
        """Hold the call until it is hung up, or one of the transport's pumps ends."""
        if not self._replayed_event:
            self.audience.send(self.session_event("session.created"))
        self._reporter.send_ours(
            "call.started", call_id=self.id, recorded=bool(self.record.recorded_until)
        )
        self.has_begun.set()
        record = self.record
        try:
            async with (
                asyncio.timeout(record.expires_at - record.created_at),
                self.engine.running(),
            ):
                if self.setup_failure:
                    self._apologise(self.setup_failure)
                elif self._replayed_event:
                    await self._create_item(self._replayed_event, self._rules)
                elif self._session.type == "realtime":
                    self._opening.plan(self.greeting, self.thread, record)
                await until_one_ends(self._greet(), *pumps, self.has_ended.wait())
        except* TimeoutError:
            minutes = (record.expires_at - record.first_at) / 60
            limit = f"The call reached its greatest length, {round(minutes, 2):g} minutes."
            self.end_with(ApiError("session_expired", limit), "expired")
        except* Unavailable as errors:
            self.end_with(ApiError("upstream_unavailable", str(errors.exceptions[0]), status=503))
        except* Exception:
            self.hang_up("failed")
            raise
        if self._replay:
            raise self._replay
        if record.outcome in ("hung_up", "resumed") or self.setup_failure:
            self._reporter.send_ours("call.ended", reason=record.outcome)
        await self.audience.flush()
        if self._failure:
            raise self._failure

    def hang_up(self, outcome: Outcome = "ended") -> None:
        if not self.has_ended.is_set():
            outcome = outcome if self.has_begun.is_set() or outcome == "hung_up" else "unconnected"
            self.record.outcome, self.record.seen_at = outcome, time.time()
            self.has_ended.set()

    def end_with(self, error: ApiError, outcome: Outcome = "failed") -> None:
        """`run` raises it, so that the transport tells the client."""
        if not self.has_ended.is_set():
            self._failure = error
            self.hang_up(outcome)

    def take_over(self, first: "Call", event: client.CreateItem) -> None:
        """Before `run`, from the call that this one's client began its replay in."""
        self._adopt(first._session.model_copy(update={"antiphon": self._session.antiphon}))
        for message in first._conversation.messages:
            if not self._conversation.readmit(message.id):
                self._place(message, None)
        self._replayed_event = event

    def session_event(self, kind: str) -> Json:
        described = describe(self._session, self.session_id, int(self.record.expires_at))
        return server_event(kind, session=described)

    async def hear(self, audio: Audio) -> None:
        try:
            async with self._one_at_a_time:
                if not self.setup_failure:
                    await self._hear(audio)
        except ApiError as error:
            self._refuse(self._link, error)

    def add(self, message: Message, previous_item_id: str | None = None) -> None:
        self._place(message, previous_item_id)
        self._reporter.announce(message)

    async def receive(self, text: str | bytes, sender: Recipient | None = None) -> None:
        """Carry out one event, or answer its sender with an error."""
        rules = self._rules.for_operator if sender else self._rules  # a sideband has a key
        event_id, sender = None, sender or self._link
        try:
            self._throttle.take_event(len(text))
            data = client.read_event(text, self._limits)
            event_id = data["event_id"][:512] if isinstance(data.get("event_id"), str) else None
            if data.get("type") == "antiphon.ping":
                sender.send(server_event("antiphon.pong"))
                return
            await self.has_begun.wait()
            async with self._one_at_a_time:
                event = client.parse_event(data, len(text), self._limits)
                if not self.setup_failure or isinstance(event, client.SessionUpdate):
                    await self._carry_out(event, rules)
        except Refused as refusal:
            self._refuse(sender, ApiError(refusal.code, str(refusal), refusal.param), event_id)
        except ApiError as error:
            self._refuse(sender, error, event_id)

    def _refuse(self, sender: Recipient, error: ApiError, event_id: str | None = None) -> None:
        if self._throttle.is_ignored:
            self.end_with(error)
        else:
            sender.send(error_event(error, event_id))

    async def _greet(self) -> None:
        """A client that asks for our events knows of the greeting, so it gets it at once."""
        if self.record.transport == "websocket" and not self._session.antiphon.events:
            await asyncio.sleep(SETUP_SECONDS)
        async with self._one_at_a_time:
            self._opening.greet()
        await self.has_ended.wait()

    def _place(self, message: Message, previous_item_id: str | None) -> None:
        before = self._conversation.insert(message, previous_item_id)
        if message.role == "system":
            self._adopt(self._session)
        else:
            self.engine.add(message, before)

    def _apologise(self, failure: ApiError) -> None:
        def end_once_heard(event: Event) -> None:
            if isinstance(event, InReply) and isinstance(event.event, ReplyEnded):
                self.end_with(failure)

        if self._session.type == "realtime" and self.agent.apology:
            self.observers.append(end_once_heard)
            self.engine.recite(self.agent.apology)
        else:
            self.end_with(failure)

    def _report(self, event: Event) -> None:
        if isinstance(event, InputCommitted):  # the thread is in use now
            self.find_replayed = None
        self._reporter.report(event)
        for observe in self.observers:
            observe(event)

    async def _hear(self, audio: Audio) -> None:
        self._throttle.take_audio(audio.seconds)
        self.on_audio(audio)
        await self.engine.hear(audio)

    async def _carry_out(self, event: client.ClientEvent, rules: Rules) -> None:
        match event:
            case client.AppendAudio():
                await self._hear(self._decoder.decode(event.audio))
                self._throttle.excuse_event(len(event.audio))
            case client.CommitAudio():
                await self.engine.commit_input()
                self._opening.note_commit()
            case client.ClearAudio():
                self._decoder = Decoder(self._decoder.encoding)  # it may hold half a sample
                self.engine.clear_input()
                self._reporter.send("input_audio_buffer.cleared")
            case client.SessionUpdate():
                self._adopt(rules.update(self._session, event.session))
                self.audience.send(self.session_event("session.updated"))
            case client.CreateItem():
                await self._create_item(event, rules)
            case client.RetrieveItem():
                self._retrieve_item(event.item_id)
            case client.DeleteItem():
                self._delete_item(event.item_id, rules)
            case client.TruncateItem():
                self._truncate_item(event.item_id, int(event.audio_end_ms))
            case client.CreateResponse():
                await self._create_response(event.response, rules)
            case client.CancelResponse():
                self.engine.cancel(event.response_id)
            case client.ClearOutput():
                self._clear_output()

    def _adopt(self, session: Session) -> None:
        old, response = self._session.audio, self._reporter.response
        if session.audio.input.format.encoding is not self._decoder.encoding:
            self._decoder = Decoder(session.audio.input.format.encoding)
        if response and session.audio.output.format.encoding is not old.output.format.encoding:
            response.follow_format(session)
        self._reporter.session = session
        self.engine.configure(call_options(self._rules, session, self._conversation.notes))

    async def _transcribe(self, data: bytes) -> tuple[str, float]:
        audio = Decoder(self._decoder.encoding).decode(data)
        self._throttle.take_audio(audio.seconds)
        return await self.engine.transcribe(audio), audio.seconds

    def _items(self, rules: Rules) -> ItemReader:
        return ItemReader(rules, self._session, self._conversation, self._transcribe)

    async def _create_item(self, event: client.CreateItem, rules: Rules) -> None:
        item_id = event.item.id or ""
        if not self.record.is_resumption and (known := self._conversation.readmit(item_id)):
            self._reporter.announce(known)
            return
        if getattr(event.item, "role", None) == "assistant":
            await self._check_for_replay(event)
        message, audio_seconds = await self._items(rules).read(event.item)
        self.add(message, event.previous_item_id)
        if audio_seconds is not None:
            self._reporter.report(InputTranscribed(message, audio_seconds))

    async def _check_for_replay(self, event: client.CreateItem) -> None:
        """It does not return from a replay, so that the next event is left for the next call."""
        find, item_id = self.find_replayed, event.item.id or ""
        if find and OUR_ITEM_ID.fullmatch(item_id):
            self.find_replayed = None
            if earlier := await find(item_id):
                self._replay = Replay(earlier, event)
                self.hang_up("resumed")
                await asyncio.Event().wait()

    def _retrieve_item(self, item_id: str) -> None:
        item = as_item(self._conversation.get(item_id, "item_retrieve_invalid_item_id"))
        if audio := self.engine.recording(item_id):
            side = (
                self._session.audio.input if item["role"] == "user" else self._session.audio.output
            )
            encoder = Encoder(side.format.encoding)
            data = pybase64.b64encode_as_string(encoder.encode(audio) + encoder.flush())
            if len(data) < self._link.largest_event_bytes * 0.9:
                item["content"][0]["audio"] = data
        self._reporter.send("conversation.item.retrieved", item=item)

    def _delete_item(self, item_id: str, rules: Rules) -> None:
        if self._conversation.get(item_id, "item_delete_invalid_item_id").role == "system":
            rules.require_layer("item_id")
        self._conversation.remove(item_id)
        self.engine.remove(item_id)
        self._adopt(self._session)
        self._reporter.send("conversation.item.deleted", item_id=item_id)

    def _truncate_item(self, item_id: str, heard_ms: int) -> None:
        self._conversation.get(item_id, "item_truncate_invalid_item_id")
        self.engine.truncate(item_id, heard_ms)
        cut = {"item_id": item_id, "content_index": 0, "audio_end_ms": heard_ms}
        self._reporter.send("conversation.item.truncated", **cut)

    async def _create_response(self, overrides: client.ResponseOverrides, rules: Rules) -> None:
        if self._session.type == "transcription":
            raise ApiError("invalid_value", "A transcription session has no responses.", "type")
        session = rules.update(self._session, overrides.session_changes, "response")
        given = overrides.input
        history = None if given is None else await self._items(rules).read_input(given)
        notes = self._conversation.notes if history is None else ()
        is_aside = overrides.conversation == "none"
        options = reply_options(self._rules, session, notes, is_aside=is_aside)
        request = ResponseRequest(session, overrides.metadata)
        self.find_replayed = None
        self._opening.respond(replace(options, history=history, request=request))

    def _clear_output(self) -> None:
        if not self._link.speaker:
            message = "output_audio_buffer.clear is for WebRTC. Here, send response.cancel."
            raise ApiError("invalid_value", message, "type")
        if self._reporter.response and self._reporter.response.is_sounding:
            self.engine.cancel()  # which clears it, since audio is only just ahead of the listener
        else:
            response_id = self._reporter.last_response_id
            self._reporter.send("output_audio_buffer.cleared", response_id=response_id)


async def until_one_ends(*pumps: Coroutine[Any, Any, Any]) -> None:
    tasks = Tasks()
    async with tasks.running():
        await asyncio.wait(map(tasks.create_task, pumps), return_when=asyncio.FIRST_COMPLETED)
