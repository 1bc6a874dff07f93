"""Ollama, which cuts a request that overflows the model's context without saying so."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from .base import ModelEvent, ModelRequest
from .chat import ChatModel
from .optional_fields import Json, Wishes
from .sdk import PROBE_SECONDS

logger = logging.getLogger(__name__)

DEFAULT_CONTEXT_TOKENS = 4096
RESERVED_TOKENS = 1596
"""The least that is kept for the instructions, the tools and the answer."""
LOAD_SECONDS = 300


def _room_for_history(context: int) -> int:
    return max(context - max(RESERVED_TOKENS, context // 4), context // 2)


class OllamaModel(ChatModel):
    history_tokens = _room_for_history(DEFAULT_CONTEXT_TOKENS)
    _checking: asyncio.Task[None] | None = None

    async def load(self) -> None:
        await super().load()
        await asyncio.wait([self._check_context()], timeout=PROBE_SECONDS)

    async def warm_up(self, request: ModelRequest) -> None:
        await super().warm_up(request)
        self._check_context()

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        async with aclosing(super().stream(request)) as events:
            async for event in events:
                yield event
        self._check_context()  # the server may have started since, or with another setting

    async def close(self) -> None:
        if self._checking and self._checking.cancel():
            await asyncio.wait([self._checking])
        await super().close()

    def _body(self, request: ModelRequest, granted: Json) -> Json:
        unforced = replace(request, tools=request.callable_tools, tool_choice="auto")
        return super()._body(unforced, granted)

    def _wishes(self, request: ModelRequest) -> Wishes:
        efforts = [] if request.reasoning else ["none"]
        return {**super()._wishes(request), "reasoning_effort": efforts}

    def _check_context(self) -> asyncio.Task[None]:
        """In the background, since the server may first have to load the model."""

        async def check() -> None:
            served = None if self._is_in_cloud else await self._served_context()
            if context := served or await self._declared_context():
                self.history_tokens = _room_for_history(context)

        if not self._checking or self._checking.done():
            self._checking = asyncio.create_task(check())
        return self._checking

    @property
    def _is_in_cloud(self) -> bool:
        return self._model.endswith("cloud") or self._client.base_url.host == "ollama.com"

    async def _served_context(self) -> int | None:
        """The server's setting and memory decide it, so only a loaded model has one."""
        if not (loaded := await self._loaded()):
            await self._native("post", "generate", body={"model": self._model, "stream": False})
            loaded = await self._loaded()
        return loaded.get("context_length")

    async def _loaded(self) -> Json:
        names = self._model.lower(), f"{self._model.lower()}:latest"
        models = (await self._native("get", "ps")).get("models") or ()
        return next((m for m in models if str(m.get("name")).lower() in names), {})

    async def _declared_context(self) -> int | None:
        """A cloud model gets all that it can hold. A local one gets that only if it is set."""
        shown = await self._native("post", "show", body={"model": self._model})
        if found := re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE):
            return int(found[1])
        if self._is_in_cloud:
            facts = shown.get("model_info") or {}
            return facts.get(f"{facts.get('general.architecture')}.context_length")
        return None

    async def _native(self, method: str, route: str, **arguments: Any) -> Json:
        """Ollama's own API lies beside the Chat Completions one. A proxy may not pass it on."""
        url = str(self._client.base_url.join(f"../api/{route}"))
        send, options = getattr(self._client, method), {"timeout": LOAD_SECONDS}
        try:
            answer = await send(url, cast_to=object, options=options, **arguments)
        except (self._sdk.APIError, ValueError) as error:
            logger.debug("%s did not answer: %s", url, error)
            return {}
        return answer if isinstance(answer, dict) else {}
