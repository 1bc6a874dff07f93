"""A model inside this process."""

import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

import anyio.to_thread

from ..errors import ModelError
from ..messages import Audio, Image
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
        self._chat: ChatModel | None = None

    def can_hear(self, audio: Audio) -> bool:
        return False

    async def load(self) -> None:
        if not self._chat:
            chat = await anyio.to_thread.run_sync(self._serve, abandon_on_cancel=True)
            self._chat = self._chat or chat
            await self._chat.warm_up(ModelRequest(()))

    async def warm_up(self, request: ModelRequest) -> None:
        with suppress(ModelError):  # llama.cpp keeps the prompt that it has read
            async for _ in self.stream(replace(request, max_output_tokens=1)):
                pass

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self.load()
        assert self._chat
        if any(isinstance(part, Image) for m in request.messages[-1:] for part in m.content):
            raise ModelError(f"{self.name} cannot see images. Use a hosted model for them.")
        call, usage = await choose_call(self._chat, request)
        if call:
            yield call
            yield usage
            return
        limit = request.max_output_tokens or LONGEST_REPLY_TOKENS
        plain = replace(without_tools(request), max_output_tokens=limit)
        states_facts = request.output_schema or any(m.tool_result for m in request.messages[-1:])
        if states_facts and request.temperature is None:
            plain = replace(plain, temperature=0)  # sampling strays from them
        async with aclosing(self._chat.stream(plain)) as events:
            async for event in events:
                yield usage + event if isinstance(event, Usage) else event

    async def close(self) -> None:
        if self._chat:
            await self._chat.close()
            self._chat = None

    def _serve(self) -> ChatModel:
        from .llama_server import start_server

        with _starting:
            server = start_server(self.name.partition(":")[2])
        return ChatModel(self.name, server.url, server.key)
