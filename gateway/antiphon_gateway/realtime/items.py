"""From a client's items to messages, within what its agent allows."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from antiphon_agents import Image, InputError, Message, Text, ToolCall, ToolResult
from antiphon_agents.media import load_media
from antiphon_agents.messages import IN_LAYER, SPOKEN, new_id
from antiphon_pipeline.session.events import InputTranscribed

from ..errors import ApiError, unsupported
from . import client_events as client
from .conversation import Conversation
from .session import Rules
from .shapes import Session

Transcribe = Callable[[bytes], Awaitable[tuple[str | None, float]]]
"""Gives the words, or None if that failed, and the audio's length."""


class ItemReader:
    def __init__(
        self, rules: Rules, session: Session, conversation: Conversation, transcribe: Transcribe
    ) -> None:
        self._tool_names = {tool.name for tool in session.tools}
        self._rules, self._conversation, self._transcribe = rules, conversation, transcribe

    async def read(self, item: client.Item) -> tuple[Message, InputTranscribed | None]:
        """For the conversation. The message, and how the transcription of any audio went."""
        if isinstance(item, client.FunctionOutputItem):
            self._conversation.require_waiting(item.call_id)
        message, transcribed = await self._as_message(item)
        if message.tool_call:
            self._conversation.require_unused(message.tool_call.id)
        return message, transcribed

    async def read_input(self, items: Sequence[client.InputItem]) -> tuple[Message, ...]:
        """For one response."""
        return tuple(
            [
                self._conversation.get(item.id, param="response.input")
                if isinstance(item, client.ItemReference)
                else (await self._as_message(item))[0]
                for item in items
            ]
        )

    async def _as_message(self, item: client.Item) -> tuple[Message, InputTranscribed | None]:
        transcribed = None
        if isinstance(item, client.MessageItem):
            message, transcribed = await self._read_parts(item)
        elif isinstance(item, client.FunctionCallItem):
            if item.name not in self._tool_names:
                self._rules.require_layer("item.type")
            if self._rules.owns_tool(item.name):  # its result could then be forged
                raise ApiError("invalid_value", "This is not one of your tools.", "item.name")
            call = ToolCall(item.call_id or new_id("call"), item.name, item.arguments)
            message = Message("assistant", (call,))
        else:
            message = Message("tool", (ToolResult(item.call_id, item.output),))
        return replace(message, id=item.id or message.id), transcribed

    async def _read_parts(
        self, item: client.MessageItem
    ) -> tuple[Message, InputTranscribed | None]:
        if item.role == "system":
            self._rules.require_layer("item.role")
        texts, images, lengths = list[str | None](), list[Image](), list[float]()
        for part in item.content:
            if isinstance(part, client.TextPart):
                texts.append(part.text)
            elif isinstance(part, client.AudioPart) and not part.audio:
                texts.append(part.transcript or "")
            elif item.role != "user":
                raise unsupported(f"audio or images in {item.role} items", "item.content")
            elif isinstance(part, client.ImagePart):
                images.append(await _read_image(part))
            else:
                text, seconds = await self._transcribe(part.audio or b"")
                texts.append(text)
                lengths.append(seconds)
        has_failed = None in texts  # and half a turn is not to be answered
        words = "" if has_failed else "\n".join(text or "" for text in texts)
        tags = [SPOKEN] * bool(lengths) + [IN_LAYER] * (item.role == "system")
        message = Message.of(item.role, *[Text(words)] * bool(texts), *images, tags=tags)
        return message, InputTranscribed(message, sum(lengths), has_failed) if lengths else None


async def _read_image(part: client.ImagePart) -> Image:
    try:
        return await load_media(Image(part.image_url), allow_private_urls=False)
    except InputError as error:
        raise ApiError("invalid_value", str(error), "item.content") from None
