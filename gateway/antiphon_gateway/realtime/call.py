"""One call, whatever carries it: the client's events go in, and the engine's come out."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from antiphon_agents import Message, Thread
from antiphon_agents.messages import SPOKEN, new_id
from antiphon_pipeline.audio import Audio, Decoder, Encoder
from antiphon_pipeline.engine import Engine, Refused
from antiphon_pipeline.events import Emit
from antiphon_pipeline.tasks import Tasks

from ..errors import ApiError, Json, read_object, unsupported
from . import client_events as client
from .conversation import Conversation, as_item
from .link import Link, error_event
from .reporter import Reporter
from .response import ResponseRequest
from .session import Rules, call_options, reply_options
from .shapes import Session

logger = logging.getLogger(__name__)

LONGEST_CALL_SECONDS = 3600


class Call:
    def __init__(
        self,
        rules: Rules,
        session: Session,
        thread: Thread,
        link: Link,
        create_engine: Callable[[Emit], Engine],
    ) -> None:
        self.id = new_id("sess")
        self._rules, self._link = rules, link
        self._expires_at = int(time.time()) + LONGEST_CALL_SECONDS
        self._conversation = Conversation(thread)
        self._reporter = Reporter(session, self._conversation, link)
        self._engine = create_engine(self._reporter.report)
        self._decoder = Decoder(session.audio.input.format.encoding)
        self._one_at_a_time = asyncio.Lock()
        self._adopt(session)

    @property
    def _session(self) -> Session:
        return self._reporter.session

    async def run(self, *pumps: Coroutine[Any, Any, None]) -> None:
        """Hold the call until one of the transport's pumps ends."""
        self._send_session("session.created")
        tasks = Tasks()
        async with self._engine.running(), tasks.running():
            ended, _ = await asyncio.wait(
                [tasks.create_task(pump) for pump in pumps],
                timeout=LONGEST_CALL_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
        if not ended:
            raise ApiError("session_expired", "The call reached its greatest length, 60 minutes.")

    async def hear(self, audio: Audio) -> None:
        async with self._one_at_a_time:
            await self._engine.hear(audio)

    async def receive(self, text: str | bytes) -> None:
        """Carry out one event, or answer it with an error."""
        event_id = None
        try:
            if isinstance(text, bytes):
                raise ApiError(
                    "invalid_event", "Events are JSON in text messages, not binary ones."
                )
            client.check_size(len(text), client.LARGEST_AUDIO_EVENT)
            data = read_object(text)
            event_id = data["event_id"][:512] if isinstance(data.get("event_id"), str) else None
            async with self._one_at_a_time:
                await self._carry_out(client.parse_event(data, len(text)))
        except Refused as refusal:
            self._link.send(
                error_event(ApiError(refusal.code, str(refusal), refusal.param), event_id)
            )
        except ApiError as error:
            self._link.send(error_event(error, event_id))

    async def _carry_out(self, event: client.ClientEvent) -> None:
        match event:
            case client.AppendAudio():
                await self._engine.hear(self._decoder.decode(event.audio))
            case client.CommitAudio():
                await self._engine.commit_input()
            case client.ClearAudio():
                self._engine.clear_input()
                self._reporter.send("input_audio_buffer.cleared")
            case client.SessionUpdate():
                self._adopt(self._rules.update(self._session, event.session))
                self._send_session("session.updated")
            case client.CreateItem():
                await self._create_item(event)
            case client.RetrieveItem():
                self._retrieve_item(event.item_id)
            case client.DeleteItem():
                self._delete_item(event.item_id)
            case client.TruncateItem():
                self._truncate_item(event.item_id, int(event.audio_end_ms))
            case client.CreateResponse():
                self._create_response(event.response)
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
        self._engine.configure(call_options(session, self._conversation.notes))

    def _send_session(self, kind: str) -> None:
        self._reporter.send(kind, session=describe(self._session, self.id, self._expires_at))

    async def _create_item(self, event: client.CreateItem) -> None:
        item, audio = event.item, None
        if isinstance(item, client.MessageItem):
            message, audio = await self._read_message(item)
        elif isinstance(item, client.FunctionCallItem):
            self._rules.require_layer("item.type")
            if self._rules.owns_tool(item.name):  # its result could then be forged
                raise ApiError("invalid_value", "This is not one of your tools.", "item.name")
            message = self._conversation.call_message(item)
        else:
            message = self._conversation.result_message(item)
        message = replace(message, id=item.id or message.id)
        before = self._conversation.insert(message, event.previous_item_id)
        if message.role == "system":
            self._adopt(self._session)
        else:
            self._engine.add(message, before)
        self._reporter.announce(message, audio)

    async def _read_message(self, item: client.MessageItem) -> tuple[Message, float | None]:
        """The message, and the length of any audio in it."""
        if item.role == "system":
            self._rules.require_layer("item.role")
        texts, seconds = [], None
        for part in item.content:
            if isinstance(part, client.TextPart):
                texts.append(part.text)
            elif not part.audio:
                texts.append(part.transcript or "")
            elif item.role == "user":
                audio = Decoder(self._decoder.encoding).decode(part.audio)
                texts.append(await self._engine.transcribe(audio))
                seconds = (seconds or 0) + audio.seconds
            else:
                raise unsupported(f"audio in {item.role} items", "item.content")
        tags = () if seconds is None else (SPOKEN,)
        return Message(item.role, ()).with_text("\n".join(texts), *tags), seconds

    def _retrieve_item(self, item_id: str) -> None:
        item = as_item(self._conversation.get(item_id, "item_retrieve_invalid_item_id"))
        if audio := self._engine.recording(item_id):
            side = (
                self._session.audio.input if item["role"] == "user" else self._session.audio.output
            )
            encoder = Encoder(side.format.encoding)
            data = base64.b64encode(encoder.encode(audio) + encoder.flush()).decode()
            if len(data) < self._link.largest_event_bytes * 0.9:
                item["content"][0]["audio"] = data
        self._reporter.send("conversation.item.retrieved", item=item)

    def _delete_item(self, item_id: str) -> None:
        self._conversation.get(item_id, "item_delete_invalid_item_id")
        self._conversation.remove(item_id)
        self._engine.remove(item_id)
        self._adopt(self._session)
        self._reporter.send("conversation.item.deleted", item_id=item_id)

    def _truncate_item(self, item_id: str, heard_ms: int) -> None:
        self._conversation.get(item_id, "item_truncate_invalid_item_id")
        self._engine.truncate(item_id, heard_ms)
        cut = {"item_id": item_id, "content_index": 0, "audio_end_ms": heard_ms}
        self._reporter.send("conversation.item.truncated", **cut)

    def _create_response(self, overrides: client.ResponseOverrides) -> None:
        session = self._rules.update(self._session, overrides.session_changes, "response")
        self._reporter.requested = ResponseRequest(session, overrides.metadata)
        try:
            self._engine.respond(reply_options(session, self._conversation.notes))
        finally:
            self._reporter.requested = None

    def _clear_output(self) -> None:
        if not self._link.speaker:
            message = "output_audio_buffer.clear is for WebRTC. Here, send response.cancel."
            raise ApiError("invalid_value", message, "type")
        if self._reporter.response and self._reporter.response.is_sounding:
            self._engine.cancel()  # which clears it, since audio is only just ahead of the listener
        else:
            response_id = self._reporter.last_response_id
            self._reporter.send("output_audio_buffer.cleared", response_id=response_id)


def describe(session: Session, session_id: str, expires_at: int) -> Json:
    identity = {"id": session_id, "object": "realtime.session", "expires_at": expires_at}
    return identity | session.model_dump(mode="json")
