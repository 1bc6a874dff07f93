"""A model inside this process."""

import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

import anyio.to_thread

from ..errors import ModelError
from ..messages import Audio, Image, ToolCall
from .base import ModelEvent, ModelRequest, Usage
from .chat import ChatModel
from .guided_tools import choose_call, without_tools

LONGEST_REPLY_TOKENS = 400
"""Small models sometimes never stop."""

_starting = threading.Lock()


class LocalModel:
    history_tokens = 1000

    def __init__(self, name: str) -> None:
        self.name = name
        self._chats: dict[bool, ChatModel] = {}
        """By whether it is for background work."""

    def can_hear(self, audio: Audio) -> bool:
        return False

    async def load(self) -> None:
        await self._chat(is_background=False)

    async def warm_up(self, request: ModelRequest) -> None:
        with suppress(ModelError):  # llama.cpp keeps the prompt that it has read
            async for _ in self.stream(replace(request, max_output_tokens=1)):
                pass

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        chat = await self._chat(request.is_background)
        if any(isinstance(part, Image) for m in request.messages[-1:] for part in m.content):
            raise ModelError(f"{self.name} cannot see images. Use a hosted model for them.")
        usage, has_called = Usage(), False
        async with aclosing(choose_call(chat, request)) as events:
            async for event in events:
                has_called = isinstance(event, ToolCall)
                if isinstance(event, Usage):
                    usage += event
                else:
                    yield event
        if has_called:
            yield usage
            return
        limit = request.max_output_tokens or LONGEST_REPLY_TOKENS
        plain = replace(without_tools(request), max_output_tokens=limit)
        states_facts = request.output_schema or any(m.tool_result for m in request.messages[-1:])
        if states_facts and request.temperature is None:
            plain = replace(plain, temperature=0)  # sampling strays from them
        async with aclosing(chat.stream(plain)) as events:
            async for event in events:
                yield usage + event if isinstance(event, Usage) else event

    async def close(self) -> None:
        while self._chats:
            await self._chats.popitem()[1].close()

    async def _chat(self, is_background: bool) -> ChatModel:
        if is_background not in self._chats:
            chat = await anyio.to_thread.run_sync(
                self._serve, is_background, abandon_on_cancel=True
            )
            await self._chats.setdefault(is_background, chat).warm_up(ModelRequest(()))
        return self._chats[is_background]

    def _serve(self, is_background: bool) -> ChatModel:
        from .llama_server import start_background_server, start_server

        start = start_background_server if is_background else start_server
        with _starting:
            server = start(self.name.partition(":")[2])
        return ChatModel(self.name, server.url, server.key)
