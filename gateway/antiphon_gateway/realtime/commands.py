"""Carrying out a client's events, on the call's session, conversation and engine."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

import pybase64

from antiphon_agents import Message
from antiphon_pipeline.audio.pcm import AudioSegment, Decoder, Encoder
from antiphon_pipeline.session.engine import Engine, Refused
from antiphon_pipeline.session.events import Event, InputCommitted

from ..calls.record import CallRecord
from ..errors import ApiError, Json
from . import client_events as client
from .conversation import Conversation, as_item
from .items import ItemReader
from .link import Link
from .opening import Opening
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


class Commands:
    def __init__(
        self,
        rules: Rules,
        record: CallRecord,
        link: Link,
        engine: Engine,
        conversation: Conversation,
        reporter: Reporter,
        throttle: Throttle,
    ) -> None:
        self.opening = Opening(engine, conversation, reporter)
        self.on_audio: Callable[[AudioSegment], None] = lambda _: None
        """Gets what the caller sends."""
        self.find_replayed: Callable[[str], Awaitable[CallRecord | None]] | None = None
        """Looks up the first of our own items that the client sends, while the thread is unused."""
        self._rules, self._record, self._link, self._engine = rules, record, link, engine
        self._conversation, self._reporter, self._throttle = conversation, reporter, throttle
        self._decoder = Decoder(self._session.audio.input.format.encoding)
        self._adopt(self._session)

    @property
    def _session(self) -> Session:
        return self._reporter.session

    @property
    def described_session(self) -> Json:
        return describe(self._session, self._record.session_id, int(self._record.expires_at))

    def observe(self, event: Event) -> None:
        self.opening.observe(event)
        if isinstance(event, InputCommitted):
            self.find_replayed = None

    def take_over(self, first: "Commands") -> None:
        """From the call in which the client began its replay."""
        ours = first._session.antiphon.model_copy(update={"thread_id": self._record.thread_id})
        self._adopt(first._session.model_copy(update={"antiphon": ours}))
        for message in first._conversation.messages:
            if not self._conversation.readmit(message.id):
                self._place(message, None)

    def add(self, message: Message) -> None:
        """An item of our own making, such as a phone caller's keys."""
        self._place(message, None)
        self._reporter.announce(message)

    async def hear(self, audio: AudioSegment) -> None:
        self._throttle.take_audio(audio.seconds)
        self.on_audio(audio)
        await self._engine.hear(audio)

    async def carry_out(self, event: client.ClientEvent, rules: Rules) -> None:
        """Within the sender's `rules`. Raises ApiError, Refused or Replay."""
        match event:
            case client.AppendAudio():
                await self.hear(self._decoder.decode(event.audio))
                self._throttle.excuse_event(len(event.audio))
            case client.CommitAudio():
                await self._engine.commit_input()
                self.opening.note_commit()
            case client.ClearAudio():
                self._decoder = Decoder(self._decoder.encoding)  # it may hold half a sample
                self._engine.clear_input()
                self._reporter.send("input_audio_buffer.cleared")
            case client.SessionUpdate():
                self._adopt(rules.update(self._session, event.session))
                self._reporter.send("session.updated", session=self.described_session)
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
                self._engine.cancel(event.response_id)
            case client.ClearOutput():
                self._clear_output()

    def _adopt(self, session: Session) -> None:
        old, response = self._session.audio, self._reporter.response
        if session.audio.input.format.encoding is not self._decoder.encoding:
            self._decoder = Decoder(session.audio.input.format.encoding)
        if response and session.audio.output.format.encoding is not old.output.format.encoding:
            response.follow_format(session)
        self._reporter.session = session
        self._engine.configure(call_options(self._rules, session, self._conversation.notes))

    def _place(self, message: Message, previous_item_id: str | None) -> None:
        before = self._conversation.insert(message, previous_item_id)
        if message.role == "system":
            self._adopt(self._session)
        else:
            self._engine.add(message, before)

    async def _transcribe(self, data: bytes) -> tuple[str | None, float]:
        audio, self.find_replayed = Decoder(self._decoder.encoding).decode(data), None
        self._throttle.take_audio(audio.seconds)
        try:
            return await self._engine.transcribe(audio), audio.seconds
        except Refused:
            return None, audio.seconds

    def _items(self, rules: Rules) -> ItemReader:
        return ItemReader(rules, self._session, self._conversation, self._transcribe)

    async def _create_item(self, event: client.CreateItem, rules: Rules) -> None:
        if known := self._replayed_message(event.item):
            self._reporter.announce(known)
            return
        if rules is self._rules and getattr(event.item, "role", None) == "assistant":
            await self._check_for_replay(event)  # which a sideband cannot begin
        message, transcribed = await self._items(rules).read(event.item)
        self._place(message, event.previous_item_id)
        self._reporter.announce(message, has_transcript=not transcribed)
        if transcribed:
            self._reporter.report(replace(transcribed, message=message))

    def _replayed_message(self, item: client.Item) -> Message | None:
        """An id that a client chose may just be in use again, so its content has to match."""
        if self._record.is_resumption or not item.id:
            return None
        content = None if OUR_ITEM_ID.fullmatch(item.id) else client.content_of(item)
        return self._conversation.readmit(item.id, content)

    async def _check_for_replay(self, event: client.CreateItem) -> None:
        find, item_id = self.find_replayed, event.item.id or ""
        if find and OUR_ITEM_ID.fullmatch(item_id):
            self.find_replayed = None
            if earlier := await find(item_id):
                raise Replay(earlier, event)

    def _retrieve_item(self, item_id: str) -> None:
        item = as_item(self._conversation.get(item_id, "item_retrieve_invalid_item_id"))
        if audio := self._engine.recording(item_id):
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
        self._engine.remove(item_id)
        self._adopt(self._session)
        self._reporter.send("conversation.item.deleted", item_id=item_id)

    def _truncate_item(self, item_id: str, heard_ms: int) -> None:
        self._conversation.get(item_id, "item_truncate_invalid_item_id")
        self._engine.truncate(item_id, heard_ms)
        cut = {"item_id": item_id, "content_index": 0, "audio_end_ms": heard_ms}
        self._reporter.send("conversation.item.truncated", **cut)

    async def _create_response(self, overrides: client.ResponseOverrides, rules: Rules) -> None:
        if self._session.type == "transcription":
            raise ApiError("invalid_value", "A transcription session has no responses.", "type")
        session = rules.update(self._session, overrides.session_changes, "response")
        given = overrides.input
        history = None if given is None else await self._items(rules).read_input(given)
        notes = self._conversation.notes if history is None or not rules.is_operator else ()
        is_aside = overrides.conversation == "none"
        options = reply_options(self._rules, session, notes, is_aside=is_aside)
        request = ResponseRequest(session, overrides.metadata)
        self.find_replayed = None
        self.opening.respond(replace(options, history=history, request=request))

    def _clear_output(self) -> None:
        if not self._link.speaker:
            message = "output_audio_buffer.clear is for WebRTC. Here, send response.cancel."
            raise ApiError("invalid_value", message, "type")
        if self._reporter.response and self._reporter.response.is_sounding:
            self._engine.cancel()  # which clears it, since audio is only just ahead of the listener
        else:
            response_id = self._reporter.last_response_id
            self._reporter.send("output_audio_buffer.cleared", response_id=response_id)
