"""Threads in any object with `init`, `get` and `set`."""

import asyncio
import inspect
from collections.abc import Sequence
from typing import Any, Literal, Protocol

import pydantic

from ..calling import contained
from ..errors import StorageError, first_line
from ..messages import Message
from .base import Change, StoredThread


class KeyValue(Protocol):
    """Each method may be async. Keys are thread ids, and values are JSON text."""

    def init(self) -> Any: ...

    def get(self, key: str, /) -> Any:
        """None for a key that was never set."""

    def set(self, key: str, value: str, /) -> Any: ...


class _Record(pydantic.BaseModel, extra="forbid"):
    format: Literal[1] = 1
    messages: list[Message] = []
    state: dict[str, Any] = {}
    revision: str | None = None


class KeyValueStore:
    def __init__(self, keeper: KeyValue) -> None:
        self._keeper = keeper
        self._is_ready = False
        self._initialising = asyncio.Lock()

    async def load(self, thread_id: str, known: str | None = None) -> StoredThread:
        record = await self._read(thread_id)
        return StoredThread(record.messages, record.state, record.revision)

    async def apply(self, thread_id: str, changes: Sequence[Change], revision: str) -> str | None:
        changed = (await self.load(thread_id)).after(changes)
        record = _Record(messages=[*changed.messages], state={**changed.state}, revision=revision)
        await self._call("set", thread_id, record.model_dump_json())
        return changed.revision

    async def delete(self, *thread_ids: str) -> bool:
        """It can only set a key, so an empty thread takes each one's place."""
        found = [each for each in thread_ids if (await self._read(each)).revision]
        for thread_id in found:
            await self._call("set", thread_id, _Record().model_dump_json())
        return bool(found)

    async def _read(self, thread_id: str) -> _Record:
        async with self._initialising:
            if not self._is_ready:
                await self._call("init")
                self._is_ready = True
        text = await self._call("get", thread_id)
        try:
            return _Record() if text is None else _Record.model_validate_json(text)
        except pydantic.ValidationError as error:
            raise StorageError(f"What is stored under {thread_id!r} is not a thread.") from error

    async def _call(self, method: str, *arguments: str) -> Any:
        """Always on the loop's own thread, since objects such as sqlite3's are bound to one."""
        try:
            with contained():
                value = getattr(self._keeper, method)(*arguments)
            return await value if inspect.isawaitable(value) else value
        except Exception as error:
            raise StorageError(f"The store's {method} failed: {first_line(error)}") from error
