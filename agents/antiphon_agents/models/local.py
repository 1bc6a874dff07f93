"""A model inside this process: llama.cpp's server, on a loopback port with a key of its own."""

import functools
import secrets
import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

import anyio.to_thread
import xllamacpp

from ..cores import usable_cores
from ..errors import ConfigError, ModelError, first_line
from .base import ModelEvent, ModelRequest
from .chat import ChatModel
from .gguf_files import find_gguf

SLOTS = 4
TOKENS_PER_SLOT = 2048
LONGEST_REPLY_TOKENS = 400
"""Small models sometimes never stop."""

_starting = threading.Lock()


class LocalModel:
    history_tokens = 1000

    def __init__(self, name: str) -> None:
        self.name = name
        self._chat: ChatModel | None = None

    async def load(self) -> None:
        if not self._chat:
            server = await anyio.to_thread.run_sync(self._serve, abandon_on_cancel=True)
            self._chat = self._chat or ChatModel(self.name, server.url, server.key)

    async def warm_up(self, request: ModelRequest) -> None:
        with suppress(ModelError):  # llama.cpp keeps the prompt that it has read
            async for _ in self.stream(replace(request, max_output_tokens=1)):
                pass

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        await self.load()
        assert self._chat
        limit = request.max_output_tokens or LONGEST_REPLY_TOKENS
        async with aclosing(self._chat.stream(replace(request, max_output_tokens=limit))) as events:
            async for event in events:
                yield event

    async def close(self) -> None:
        if self._chat:
            await self._chat.close()
            self._chat = None

    def _serve(self) -> "_Server":
        with _starting:
            return _start_server(self.name.partition(":")[2])


@dataclass(frozen=True)
class _Server:
    handle: Any
    url: str
    key: str


@functools.cache
def _start_server(model: str) -> _Server:
    key = secrets.token_urlsafe()
    params = xllamacpp.CommonParams()
    params.model.path = str(find_gguf(model))
    params.hostnames, params.port, params.api_keys, params.ui = ["127.0.0.1"], 0, [key], False
    params.n_parallel, params.n_ctx = SLOTS, SLOTS * TOKENS_PER_SLOT
    params.prefill_assistant = False
    params.cache_ram_mib = 256
    params.verbosity = 0
    params.sampling.temp = 0.3
    for pool in (params.cpuparams, params.cpuparams_batch):
        pool.n_threads, pool.poll = min(usable_cores(), 8), 0
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise ConfigError(f"llama.cpp cannot load {model}: {first_line(error)}") from error
    return _Server(server, f"{server.listening_address}/v1", key)
