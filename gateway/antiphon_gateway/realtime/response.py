"""The events of one response."""

from dataclasses import astuple, dataclass

import pybase64

from antiphon_agents import Message
from antiphon_pipeline.audio.pcm import AudioSegment, Encoder
from antiphon_pipeline.session import events
from antiphon_pipeline.session.events import Outcome
from antiphon_pipeline.session.usage import SpeechUsage

from ..errors import Json
from .conversation import Conversation, as_item
from .event_sender import EventSender
from .link import server_event
from .shapes import Session

STATUS_AND_REASON = {
    Outcome.COMPLETED: ("completed", None),
    Outcome.HIT_LIMIT: ("incomplete", "max_output_tokens"),
    Outcome.INTERRUPTED: ("cancelled", "turn_detected"),
    Outcome.CANCELLED: ("cancelled", "client_cancelled"),
    Outcome.BROKEN_OFF: ("cancelled", None),
    Outcome.FAILED: ("failed", None),
}


@dataclass(frozen=True)
class ResponseRequest:
    session: Session
    """With the overrides for this response."""
    metadata: dict[str, str] | None = None


class Response:
    def __init__(
        self,
        reply_id: str,
        request: ResponseRequest,
        conversation: Conversation | None,
        link: EventSender,
    ) -> None:
        """With no conversation, it is out of band."""
        self.id = reply_id
        self.is_sounding = False
        self._request, self._conversation, self._link = request, conversation, link
        self._spoken = request.session.output_modalities == ["audio"]
        self._kind, self._key = ("audio", "transcript") if self._spoken else ("text", "text")
        self._text_event = f"response.output_{'audio_transcript' if self._spoken else 'text'}"
        self._encoder = Encoder(request.session.audio.output.format.encoding)
        self._items: list[Json] = []
        self._last_cut: Json | None = None
        self._send("response.created", response=self._describe("in_progress"))

    def follow_format(self, session: Session) -> None:
        """A greeting begins before the client has had time to say which format it plays."""
        self._encoder = Encoder(session.audio.output.format.encoding)

    def begin_message(self, item_id: str) -> None:
        self._begin_item(as_item(Message("assistant", (), id=item_id)) | {"content": []})
        self._send_part("response.content_part.added", part={"type": self._kind, self._key: ""})

    def write(self, text: str) -> None:
        self._send_part(f"{self._text_event}.delta", delta=text)

    def play(self, audio: AudioSegment) -> None:
        if speaker := self._link.caller.speaker:
            if not self.is_sounding:
                self._send("output_audio_buffer.started", response_id=self.id)
            speaker.play(audio)
        else:
            self._send_audio(self._encoder.encode(audio))
        self.is_sounding = True

    def end_message(self, ended: events.OutputEnded) -> None:
        item, text = as_item(ended.message), ended.message.text
        if self._spoken:
            if item["status"] == "completed":
                self._send_audio(self._encoder.flush())
            else:
                self._last_cut = {"item_id": item["id"], "audio_end_ms": ended.heard_ms}
            self._send_part("response.output_audio.done")
        self._send_part(f"{self._text_event}.done", **{self._key: text})
        self._send_part("response.content_part.done", part={"type": self._kind, self._key: text})
        self._end_item(item)

    def call_function(self, message: Message) -> None:
        item = as_item(message)
        self._begin_item(item | {"arguments": ""})
        place = self._place() | {"item_id": message.id, "call_id": item["call_id"]}
        self._send("response.function_call_arguments.delta", **place, delta=item["arguments"])
        whole = {"name": item["name"], "arguments": item["arguments"]}
        self._send("response.function_call_arguments.done", **place, **whole)
        self._end_item(item)

    def end(self, ended: events.ReplyEnded) -> None:
        status, reason = STATUS_AND_REASON[ended.outcome]
        details: Json | None = {"type": status, "reason": reason} if reason else None
        if ended.outcome is Outcome.FAILED and (failure := ended.failure):
            error = {"type": "server_error", "code": failure.code, "message": failure.message}
            details = {"type": status, "error": error}
        speaker = self._link.caller.speaker if self.is_sounding else None
        if speaker and status == "cancelled":
            speaker.clear()
            self._send("output_audio_buffer.cleared", response_id=self.id)
            if self._last_cut:
                self._send("conversation.item.truncated", **self._last_cut, content_index=0)
        outcome = {"status_details": details, "usage": _usage(ended)}
        self._send("response.done", response=self._describe(status) | outcome)
        if speaker and status != "cancelled":
            self._send("output_audio_buffer.stopped", response_id=self.id)

    def _begin_item(self, item: Json) -> None:
        item = item | {"status": "in_progress"}
        self._items.append(item)
        if self._conversation:
            self._conversation.append(item["id"])
        self._send("response.output_item.added", **self._place(), item=item)
        self._send_item("conversation.item.added", item)

    def _end_item(self, item: Json) -> None:
        self._items[-1] = item
        self._send_item("conversation.item.done", item)
        self._send("response.output_item.done", **self._place(), item=item)

    def _describe(self, status: str) -> Json:
        session = self._request.session
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "status_details": None,
            "output": list(self._items),
            "conversation_id": self._conversation and self._conversation.id,
            "output_modalities": session.output_modalities,
            "audio": {"output": session.audio.output.model_dump(include={"format", "voice"})},
            "max_output_tokens": session.max_output_tokens,
            "metadata": self._request.metadata,
            "usage": None,
        }

    def _place(self) -> Json:
        return {"response_id": self.id, "output_index": len(self._items) - 1}

    def _send_audio(self, data: bytes) -> None:
        if data:
            self._send_part("response.output_audio.delta", delta=pybase64.b64encode_as_string(data))

    def _send_part(self, kind: str, **fields: object) -> None:
        self._send(kind, **self._place(), item_id=self._items[-1]["id"], content_index=0, **fields)

    def _send_item(self, kind: str, item: Json) -> None:
        if self._conversation:
            self._send(kind, previous_item_id=self._conversation.previous(item["id"]), item=item)

    def _send(self, kind: str, **fields: object) -> None:
        self._link.send(server_event(kind, **fields))


def _usage(ended: events.ReplyEnded) -> Json:
    usage = SpeechUsage(*astuple(ended.usage))
    return {
        "total_tokens": usage.tokens,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "input_token_details": {
            "text_tokens": usage.input_tokens - usage.heard_tokens - usage.seen_tokens,
            "audio_tokens": usage.heard_tokens,
            "image_tokens": usage.seen_tokens,
            "cached_tokens": usage.cached_tokens,
        },
        "output_token_details": {
            "text_tokens": usage.output_tokens - usage.spoken_tokens,
            "audio_tokens": usage.spoken_tokens,
        },
    }
