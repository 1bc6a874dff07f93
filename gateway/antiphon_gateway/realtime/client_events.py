"""The events that a client sends."""

import binascii
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import pybase64
import pydantic
from pydantic import Field

from ..errors import ApiError, Json, read_object, validate
from ..limits import MEBIBYTE, Limits, too_large
from .shapes import Id, Shape

LARGEST_MEDIA_MEBIBYTES = 15
"""In one event, by the protocol."""


def _decode_base64(text: Any) -> bytes:
    if not isinstance(text, str):
        raise ValueError("expected base64 text")
    try:
        return pybase64.b64decode(text, ignorechars=b"\r\n")
    except (binascii.Error, ValueError) as error:
        raise ValueError(f"this is not valid base64 ({error})") from error


Base64 = Annotated[bytes, pydantic.BeforeValidator(_decode_base64)]


class TextPart(Shape):
    type: Literal["input_text", "output_text", "text"]
    text: str


class AudioPart(Shape):
    type: Literal["input_audio", "output_audio"]
    audio: Base64 | None = None
    transcript: str | None = None


class ImagePart(Shape):
    type: Literal["input_image"]
    image_url: str
    detail: Literal["auto", "low", "high"] = "auto"

    @pydantic.field_validator("image_url")
    @classmethod
    def _check_source(cls, url: str) -> str:
        if not url.startswith("data:"):  # anything else would name a file or a host of ours
            raise ValueError("an image must be a data: URL")
        return url


Part = Annotated[TextPart | AudioPart | ImagePart, Field(discriminator="type")]


class _Item(Shape):
    id: Id | None = None
    object: Literal["realtime.item"] | None = None
    status: Literal["completed", "incomplete", "in_progress"] | None = None


class MessageItem(_Item):
    type: Literal["message"]
    role: Literal["user", "assistant", "system"]
    content: list[Part] = Field(min_length=1)


class FunctionCallItem(_Item):
    type: Literal["function_call"]
    name: Id
    arguments: str
    call_id: Id | None = None


class FunctionOutputItem(_Item):
    type: Literal["function_call_output"]
    call_id: str
    output: str


class ItemReference(Shape):
    type: Literal["item_reference"]
    id: str


Item = MessageItem | FunctionCallItem | FunctionOutputItem
InputItem = Annotated[Item | ItemReference, Field(discriminator="type")]


class ResponseOverrides(Shape):
    """The fields that are also a session's are checked as a change to it."""

    conversation: Literal["auto", "none"] = "auto"
    input: list[InputItem] | None = Field(None, max_length=1000)
    metadata: dict[str, str] | None = Field(None, max_length=16)
    instructions: Any = None
    tools: Any = None
    tool_choice: Any = None
    output_modalities: Any = None
    max_output_tokens: Any = None
    audio: dict[Literal["output"], Json] | None = None
    parallel_tool_calls: Any = None
    reasoning: Any = None
    prompt: Any = None

    @property
    def session_changes(self) -> Json:
        return self.model_dump(exclude_unset=True, exclude={"conversation", "input", "metadata"})


class ClientEvent(Shape):
    type: str
    event_id: str | None = Field(None, max_length=512)


class SessionUpdate(ClientEvent):
    session: Json


class AppendAudio(ClientEvent):
    audio: Base64


class CommitAudio(ClientEvent): ...


class ClearAudio(ClientEvent): ...


class CreateItem(ClientEvent):
    item: Item = Field(discriminator="type")
    previous_item_id: str | None = None


class RetrieveItem(ClientEvent):
    item_id: str


class DeleteItem(ClientEvent):
    item_id: str


class TruncateItem(ClientEvent):
    item_id: str
    content_index: Literal[0]
    audio_end_ms: float = Field(ge=0, le=2**32)


class CreateResponse(ClientEvent):
    response: ResponseOverrides = ResponseOverrides()


class CancelResponse(ClientEvent):
    response_id: str | None = None


class ClearOutput(ClientEvent): ...


EVENTS: dict[str, type[ClientEvent]] = {
    "session.update": SessionUpdate,
    "input_audio_buffer.append": AppendAudio,
    "input_audio_buffer.commit": CommitAudio,
    "input_audio_buffer.clear": ClearAudio,
    "conversation.item.create": CreateItem,
    "conversation.item.retrieve": RetrieveItem,
    "conversation.item.delete": DeleteItem,
    "conversation.item.truncate": TruncateItem,
    "response.create": CreateResponse,
    "response.cancel": CancelResponse,
    "output_audio_buffer.clear": ClearOutput,
}


def largest_event(limits: Limits) -> int:
    """In characters, with as much audio as it may hold."""
    media = min(LARGEST_MEDIA_MEBIBYTES, limits.max_upload_mb) * 4 / 3
    return int(max(media, limits.max_message_mb) * MEBIBYTE) + 1024


def read_event(text: str | bytes, limits: Limits) -> Json:
    if isinstance(text, bytes):
        raise ApiError("invalid_event", "Events are JSON in text messages, not binary ones.")
    _check_size(len(text), largest_event(limits), "max_upload_mb")
    # Only media may be larger, and base64 has no commas. A million values take long to parse.
    limit = int(limits.max_message_mb * MEBIBYTE)
    if len(text) > limit and text.count(",") * 2 > limit:
        _check_size(len(text), limit, "max_message_mb")
    return read_object(text, limits.max_json_depth)


def _check_size(size: int, limit: int, setting: str) -> None:
    if size > limit:
        message = f"The event has {size:,} characters, and the limit is {limit:,}."
        raise too_large(setting, "event_too_large", message)


def _media_size(data: Json) -> int:
    match data:
        case {"item": {"content": list(parts)}}:
            given = (p.get("audio") or p.get("image_url") for p in parts if isinstance(p, dict))
            return sum(len(media) for media in given if isinstance(media, str))
    return 0


def parse_event(data: Json, size: int, limits: Limits) -> ClientEvent:
    if "type" not in data:
        raise ApiError("missing_required_parameter", "The event has no 'type'.", "type")
    if not (shape := EVENTS.get(str(data["type"]))):
        message = f"Unknown event {str(data['type'])[:80]!r}. The events are: {', '.join(EVENTS)}."
        raise ApiError("invalid_value", message, "type")
    if shape is not AppendAudio:
        _check_size(
            size - _media_size(data), int(limits.max_message_mb * MEBIBYTE), "max_message_mb"
        )
    return validate(shape, data)


def needs_transcriber(event: ClientEvent) -> bool:
    """Whether it has an item with audio in it."""
    items: Sequence[object] = []
    if isinstance(event, CreateItem):
        items = [event.item]
    elif isinstance(event, CreateResponse):
        items = event.response.input or []
    parts = (part for item in items if isinstance(item, MessageItem) for part in item.content)
    return any(isinstance(part, AudioPart) and part.audio for part in parts)


def content_of(item: Item) -> str:
    if isinstance(item, MessageItem):
        return "\n".join(part.text for part in item.content if isinstance(part, TextPart))
    return item.arguments if isinstance(item, FunctionCallItem) else item.output
