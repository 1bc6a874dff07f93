"""A conversation: changed at once in memory, and written to its store in the background."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from copy import deepcopy
from typing import Any
from weakref import WeakValueDictionary

from .errors import InputError, StorageError, first_line
from .messages import Message, ToolResult, new_id
from .storage.base import Added, Change, Removed, Replaced, StateChanged, Store

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
KEPT_OPEN = 64
"""The latest threads stay in memory, so that a long one is not read again for every message."""
NOTE = "antiphon."
"""Notes are stored with the state, under keys that begin like this."""

Work = Coroutine[Any, Any, ToolResult]


class Thread:
    """Messages in order, and `state`: JSON data for tools, which the model never sees.

    A thread made without a store lives in memory only.
    """

    def __init__(self, id: str | None = None, store: Store | None = None) -> None:
        self.id = id or new_id("thread")
        self.state: dict[str, Any] = {}
        self.notes: dict[str, Any] = {}
        """The library's own state, such as a summary."""
        self.setting_up = asyncio.Lock()
        self.is_deleted = False
        self._store = store
        self._revision: str | None = None
        self._chores: dict[str, asyncio.Task[None]] = {}
        self._messages: list[Message] = []
        self._stored_state: dict[str, Any] = {}
        self._unsaved: list[Change] = []
        self._storing = asyncio.Lock()
        self._writer: asyncio.Task[None] | None = None
        self._tools: dict[str, asyncio.Task[ToolResult]] = {}

    @property
    def messages(self) -> Sequence[Message]:
        return tuple(self._messages)

    @property
    def model(self) -> str | None:
        """A model that answers on this thread, in place of the agent's."""
        return self.notes.get("model")

    @model.setter
    def model(self, name: str | None) -> None:
        self.notes["model"] = name

    @property
    def context(self) -> dict[str, Any]:
        """What is known of the user: `name`, `preferences`, `last_topic`, `mood`, `language`."""
        return dict(self.notes.get("context", {}))

    @property
    def running_tools(self) -> Mapping[str, asyncio.Task[ToolResult]]:
        """The tool calls under way, by call id."""
        return dict(self._tools)

    def find(self, message_id: str) -> Message | None:
        index = self._index(message_id)
        return None if index is None else self._messages[index]

    def add(self, message: Message, *, before: str | None = None) -> None:
        if self.find(message.id):
            raise ValueError(f"The thread already has a message {message.id!r}.")
        index = self._index(before) if before else None
        self._messages.insert(len(self._messages) if index is None else index, message)
        self._record(Added(message, before))

    def replace(self, message: Message) -> None:
        """Swap in a new version of a message, unless it has been removed."""
        if (index := self._index(message.id)) is not None and self._messages[index] != message:
            self._messages[index] = message
            self._record(Replaced(message))

    def remove(self, message_id: str) -> None:
        if (index := self._index(message_id)) is not None:
            del self._messages[index]
            self._record(Removed(message_id))

    async def save(self) -> None:
        """Wait until every change so far, to `state` too, is in the store."""
        self.note_state()
        await asyncio.shield(self._write())

    def _index(self, message_id: str) -> int | None:
        newest_first = reversed(range(len(self._messages)))
        return next((i for i in newest_first if self._messages[i].id == message_id), None)

    def adopt(self, call_id: str, work: Work) -> asyncio.Task[ToolResult]:
        """Run a tool call's work as the thread's own, so that it outlives the reply."""
        task = self._tools[call_id] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._tools.pop(call_id, None))
        return task

    def do_later(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Start work that no reply waits for, unless work of that name is still going on."""

        async def run() -> None:
            try:
                await work()
                self.note_state()
            except Exception as error:
                logger.warning("The %s of thread %s failed: %s", name, self.id, first_line(error))

        if name not in self._chores:
            self._chores[name] = asyncio.create_task(run())
            self._chores[name].add_done_callback(lambda _: self._chores.pop(name))

    async def settle(self) -> None:
        """Wait for running tools and background work, such as a summary, and save."""
        if running := [*self._tools.values(), *self._chores.values()]:
            await asyncio.wait(running)
        await self.save()

    def note_state(self) -> None:
        """Begin saving any changes to `state`."""
        try:
            state = json.loads(json.dumps(self._whole_state, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise StorageError(f"A thread's state must be JSON data: {error}.") from error
        old, self._stored_state = self._stored_state, state
        if state != old:
            updated = {k: v for k, v in state.items() if k not in old or old[k] != v}
            self._record(StateChanged(updated, frozenset(old.keys() - state.keys())))

    @property
    def _whole_state(self) -> dict[str, Any]:
        return self.state | {NOTE + key: value for key, value in self.notes.items()}

    def _record(self, change: Change) -> None:
        if self._store:
            self._unsaved.append(change)
            if not self._writer or self._writer.done():
                self._writer = asyncio.create_task(self._keep_writing())

    async def _write(self) -> None:
        async with self._storing:
            while self._store and (changes := list(self._unsaved)):
                revision = new_id("rev")
                last = await self._store.apply(self.id, changes, revision)
                self._revision = revision if last == self._revision else "overtaken"
                del self._unsaved[: len(changes)]

    async def _keep_writing(self) -> None:
        while True:
            try:
                return await self._write()
            except StorageError as error:
                logger.warning("Thread %s is not saved yet. %s", self.id, error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _reload(self) -> None:
        """Take in what other processes wrote. Unsaved changes outrank the store."""
        async with self._storing:
            stored = await self._store.load(self.id, self._revision) if self._store else None
            if stored:
                merged = stored.after(self._unsaved)
                self._messages, self._revision = list(merged.messages), merged.revision
                self._take_state(merged.state)

    def _take_state(self, new: Mapping[str, Any]) -> None:
        """Only what others have changed, since a running tool may be at work on the rest."""
        old, self._stored_state = self._stored_state, deepcopy(dict(new))
        for key in {**old, **new}:
            place = self.notes if key.startswith(NOTE) else self.state
            if key not in new:
                place.pop(key.removeprefix(NOTE), None)
            elif key not in old or old[key] != new[key]:
                place[key.removeprefix(NOTE)] = new[key]


class Threads:
    """Opens threads, so that everyone in this process who uses an id shares one object."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: WeakValueDictionary[str, Thread] = WeakValueDictionary()
        self._recent: deque[Thread] = deque(maxlen=KEPT_OPEN)

    async def open(self, thread_id: str | None = None) -> Thread:
        if thread_id is not None and not (0 < len(thread_id) <= 256 and thread_id.isprintable()):
            raise InputError("A thread's id must be 1 to 256 printable characters.")
        thread = Thread(thread_id, self._store)
        thread = self._open.setdefault(thread.id, thread)
        if thread_id:
            await thread._reload()
            self._recent.append(thread)
        return thread

    async def find(self, thread_id: str) -> Thread | None:
        """None for a thread that has never held anything."""
        thread = await self.open(thread_id)
        return thread if thread._revision or thread._messages else None

    async def refresh(self, thread_id: str) -> None:
        """After another process has written to it. One that is not open is left unread."""
        if thread := self._open.get(thread_id):
            await thread._reload()

    async def until_saved(self) -> None:
        """However long the store is away."""
        if writers := [thread._writer for thread in self._open.values() if thread._writer]:
            await asyncio.wait(writers)

    async def forget(self, thread_id: str) -> None:
        """Before a thread is deleted. Whoever still holds it carries on in memory only."""
        if thread := self._open.pop(thread_id, None):
            async with thread._storing:
                thread._store, thread.is_deleted = None, True
            self._recent = deque((each for each in self._recent if each is not thread), KEPT_OPEN)

    async def close(self) -> None:
        """Let running tools finish, and save everything."""
        for thread in list(self._open.values()):
            for chore in thread._chores.values():
                chore.cancel()
            try:
                await thread.settle()
            except StorageError as error:
                logger.error("The last changes to thread %s are lost. %s", thread.id, error)
