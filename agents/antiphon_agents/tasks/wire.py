"""Messages and events as the task API gives them."""

from dataclasses import asdict
from typing import Any

from pydantic.alias_generators import to_camel

from ..events import Event, Start
from ..messages import Audio, Image, Message, ToolCall, ToolResult
from ..models.base import Reasoning, TextDelta
from ..thread import Thread

Json = dict[str, Any]

LATEST_MESSAGES = 200


def camel_keys(fields: Json) -> Json:
    return {to_camel(key): value for key, value in fields.items()}


def conversation_state(thread: Thread) -> Json:
    """With only the latest messages and no media, so that it costs the same on any thread."""
    history = [message_json(m, with_media=False) for m in thread.messages[-LATEST_MESSAGES:]]
    return {"sessionId": thread.id, "history": history, "context": camel_keys(thread.context)}


def message_json(message: Message, *, with_media: bool) -> Json:
    fields: Json = {"id": message.id, "role": message.role, "content": message.text}
    fields |= {"name": message.name, "tags": sorted(message.tags), "createdAt": message.created_at}
    media = [part for part in message.content if isinstance(part, Image | Audio)]
    if call := message.tool_call:
        fields["toolCall"] = {"id": call.id, "name": call.name, "arguments": call.arguments}
    if result := message.tool_result:
        fields["content"] = result.output
        fields["toolResult"] = {"callId": result.call_id, "isError": result.is_error}
        media += result.images
    if media:
        fields["media"] = [{"type": p.type, "url": p.source if with_media else None} for p in media]
    return fields


def event_json(event: Event) -> Json | None:
    match event:
        case Start():
            return {"type": event.type, "agent": event.agent, "sessionId": event.thread_id}
        case TextDelta(text) | Reasoning(text) if text:
            return asdict(event)
        case Image():
            return {"type": event.type, "url": event.source}
        case ToolCall() | ToolResult():
            return camel_keys(
                {k: v for k, v in asdict(event).items() if k not in ("images", "say")}
            )
    return None


def failure(code: str, message: str) -> Json:
    return {"type": "error", "error": {"code": code, "message": message}}
