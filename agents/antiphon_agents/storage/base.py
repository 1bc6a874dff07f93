"""What a store has to do. It receives changes, so that two writers never overwrite each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..messages import Message


@dataclass(frozen=True)
class Added:
    message: Message
    before: str | None
    """The id of the message that follows it, or None at the end."""


@dataclass(frozen=True)
class Replaced:
    message: Message


@dataclass(frozen=True)
class Removed:
    message_id: str


@dataclass(frozen=True)
class StateChanged:
    updated: Mapping[str, Any]
    removed: frozenset[str]


Change = Added | Replaced | Removed | StateChanged


@dataclass(frozen=True)
class StoredThread:
    messages: Sequence[Message] = ()
    state: Mapping[str, Any] = field(default_factory=dict)
    revision: str | None = None

    def after(self, changes: Sequence[Change]) -> "StoredThread":
        messages, state = list(self.messages), dict(self.state)
        for change in changes:
            match change:
                case Added(message, before) if all(m.id != message.id for m in messages):
                    places = (index for index, m in enumerate(messages) if m.id == before)
                    messages.insert(next(places, len(messages)), message)
                case Replaced(message):
                    messages = [message if m.id == message.id else m for m in messages]
                case Removed(message_id):
                    messages = [m for m in messages if m.id != message_id]
                case StateChanged(updated, removed):
                    state = {k: v for k, v in state.items() if k not in removed} | {**updated}
        return StoredThread(messages, state, self.revision)


class Store(Protocol):
    async def load(self, thread_id: str, known: str | None = None) -> StoredThread | None:
        """The thread, empty if it was never written. None if its revision is still `known`."""

    async def apply(self, thread_id: str, changes: Sequence[Change], revision: str) -> str | None:
        """Make all of the changes, or raise StorageError and make none.

        The thread takes the new `revision`, and its last one is returned. Changes come again if
        the answer was lost, so adding a message that is there already does nothing.
        """
