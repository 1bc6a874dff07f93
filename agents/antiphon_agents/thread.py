"""A conversation: changed at once in memory, and written to its store in the background."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing
from copy import deepcopy
from typing import Any
from weakref import WeakValueDictionary

from .errors import InputError, StorageError, first_line
from .messages import Message, ToolResult, new_id
from .storage.base import Added, Removed, Replaced, StateChanged, Store
from .storage.spool import Backlog, Spool
from .storage.write_queue import WriteQueue

logger = logging.getLogger(__name__)

KEPT_OPEN = 64
"""The latest threads stay in memory, so that a long one is not read again for every message."""
NOTE = "antiphon."
"""Notes are stored with the state, under keys that begin like this."""

Work = Coroutine[Any, Any, ToolResult]


class Thread:
    """Messages in order, and `state`: JSON data for tools, which the model never sees.

    A thread made without a store lives in memory only.
    """

    def __init__(
        self, id: str | None = None, store: Store | None = None, spool: Spool | None = None
    ) -> None:
        self.id = id or new_id("thread")
        self.state: dict[str, Any] = {}
        self.notes: dict[str, Any] = {}
        """The library's own state, such as a summary."""
        self.setting_up = asyncio.Lock()
        self.is_deleted = False
        self.writes = WriteQueue(self.id, store, spool)
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._messages: list[Message] = []
        self._by_id: dict[str, Message] = {}
        self._stored_state: dict[str, Any] = {}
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
        return self._by_id.get(message_id)

    def add(self, message: Message, *, before: str | None = None) -> None:
        if message.id in self._by_id:
            raise ValueError(f"The thread already has a message {message.id!r}.")
        index = self._index(before) if before and before in self._by_id else len(self._messages)
        self._messages.insert(index, message)
        self._by_id[message.id] = message
        self.writes.put(Added(message, before))

    def replace(self, message: Message) -> None:
        """Swap in a new version of a message, unless it has been removed."""
        if self._by_id.get(message.id, message) != message:
            self._messages[self._index(message.id)] = self._by_id[message.id] = message
            self.writes.put(Replaced(message))

    def remove(self, message_id: str) -> None:
        if self._by_id.pop(message_id, None):
            del self._messages[self._index(message_id)]
            self.writes.put(Removed(message_id))

    async def save(self) -> None:
        """Wait until every change so far, to `state` too, is in the store."""
        try:
            self.check_state()
        finally:
            await asyncio.shield(self.writes.write())

    def _index(self, message_id: str) -> int:
        newest_first = reversed(range(len(self._messages)))
        return next(i for i in newest_first if self._messages[i].id == message_id)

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

        if name not in self._jobs:
            self._jobs[name] = asyncio.create_task(run())
            self._jobs[name].add_done_callback(lambda _: self._jobs.pop(name))

    async def settle(self) -> None:
        """Wait for running tools and background work, such as a summary, and save."""
        if running := [*self._tools.values(), *self._jobs.values()]:
            await asyncio.wait(running)
        await self.save()

    def note_state(self) -> list[str]:
        """Begin saving any changes to `state`. Returns the keys whose values cannot be stored."""
        whole = self.state | {NOTE + key: value for key, value in self.notes.items()}
        old, state, refused = self._stored_state, dict[str, Any](), list[str]()
        for key, value in whole.items():
            try:
                text = json.dumps({key: value}, allow_nan=False, ensure_ascii=False)
                state |= json.loads(text.encode())
            except (TypeError, ValueError, RecursionError):
                refused.append(key)
                state |= {key: old[key]} if key in old else {}
        self._stored_state = state
        if state != old:
            updated = {k: v for k, v in state.items() if k not in old or old[k] != v}
            self.writes.put(StateChanged(updated, frozenset(old.keys() - state.keys())))
        return refused

    def check_state(self) -> None:
        """Like `note_state`, but what cannot be stored is undone, and raises InputError."""
        if refused := self.note_state():
            for key in refused:
                self.state.pop(key, None)
                if key in self._stored_state:
                    self.state[key] = deepcopy(self._stored_state[key])
            keys = " and ".join(f"state[{key!r}]" for key in refused)
            raise InputError(f"The change to {keys} was not kept: state must be JSON data.")

    async def reload(self) -> None:
        """Take in what other processes wrote."""
        if stored := await self.writes.read():
            self._messages = list(stored.messages)
            self._by_id = {message.id: message for message in stored.messages}
            self._take_state(stored.state)

    def _replay(self, backlog: Backlog) -> None:
        """If the conversation has gone on since, its later messages and state stand."""
        later = next((m.id for m in self._messages if m.created_at > backlog.written_at), None)
        for change in backlog.changes:
            match change:
                case Added(message, before) if message.id not in self._by_id:
                    self.add(message, before=before or later)
                case Replaced(message):
                    self.replace(message)
                case Removed(message_id):
                    self.remove(message_id)
                case StateChanged() if not later:
                    self._take_state(change.applied_to(self._stored_state))
                    self.writes.put(change)

    def _take_state(self, new: Mapping[str, Any]) -> None:
        """Only what others have changed, since a running tool may be at work on the rest."""
        old, self._stored_state = self._stored_state, deepcopy(dict(new))
        for key in {**old, **new}:
            place = self.notes if key.startswith(NOTE) else self.state
            if key not in new:
                place.pop(key.removeprefix(NOTE), None)
            elif key not in old or old[key] != new[key]:
                place[key.removeprefix(NOTE)] = new[key]


def is_thread_id(text: str) -> bool:
    return 0 < len(text) <= 256 and text.isprintable()


class Threads:
    """Opens threads, so that everyone in this process who uses an id shares one object."""

    def __init__(self, store: Store) -> None:
        self.spool: Spool | None = None
        """A gateway's, so that an outage followed by a crash loses nothing."""
        self._store = store
        self._open: WeakValueDictionary[str, Thread] = WeakValueDictionary()
        self._recent: deque[Thread] = deque(maxlen=KEPT_OPEN)

    async def open(self, thread_id: str | None = None) -> Thread:
        if thread_id is not None and not is_thread_id(thread_id):
            raise InputError("A thread's id must be 1 to 256 printable characters.")
        thread = Thread(thread_id, self._store, self.spool)
        thread = self._open.setdefault(thread.id, thread)
        if thread_id:
            await thread.reload()
            self._recent.append(thread)
        return thread

    async def find(self, thread_id: str) -> Thread | None:
        """None for a thread that has never held anything."""
        thread = await self.open(thread_id)
        return thread if thread.writes.revision or thread._messages else None

    async def refresh(self, thread_id: str) -> None:
        """After another process has written to it. One that is not open is left unread."""
        if thread := self._open.get(thread_id):
            await thread.reload()

    async def until_saved(self) -> None:
        """However long the store is away."""
        if writers := [w for thread in self._open.values() if (w := thread.writes.writing)]:
            await asyncio.wait(writers)

    async def recover(self, deleted_at: Callable[[str], Awaitable[float]]) -> None:
        """Store what processes that have died left in the spool."""
        if not self.spool:
            return
        async with aclosing(self.spool.orphans()) as backlogs:
            async for backlog in backlogs:
                if await deleted_at(backlog.thread_id) < backlog.opened_at:
                    thread = await self.open(backlog.thread_id)
                    thread._replay(backlog)
                    await thread.writes.write()

    async def forget(self, thread_id: str) -> None:
        """Before a thread is deleted. Whoever still holds it carries on in memory only."""
        if thread := self._open.pop(thread_id, None):
            thread.is_deleted = True
            await thread.writes.discard()
            self._recent = deque((each for each in self._recent if each is not thread), KEPT_OPEN)

    async def delete(self, *thread_ids: str) -> bool:
        """False if there was none of them."""
        for thread_id in thread_ids:
            await self.forget(thread_id)
        return await self._store.delete(*thread_ids)

    async def close(self) -> None:
        """Let running tools finish, and save everything."""
        for thread in list(self._open.values()):
            for job in thread._jobs.values():
                job.cancel()
            try:
                await thread.settle()
            except (StorageError, InputError) as error:
                logger.error("The last changes to thread %s are not saved. %s", thread.id, error)
                thread.writes.spool_now()
            await thread.writes.until_spooled()
        if self.spool:
            self.spool.close()
