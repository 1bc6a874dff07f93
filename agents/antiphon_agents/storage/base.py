"""What a store has to do. It receives changes, so that two writers never overwrite each other."""

import hashlib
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

    def applied_to(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in state.items() if k not in self.removed} | {**self.updated}


Change = Added | Replaced | Removed | StateChanged


@dataclass(frozen=True)
class StoredThread:
    messages: Sequence[Message] = ()
    state: Mapping[str, Any] = field(default_factory=dict)
    revision: str | None = None

    def after(self, changes: Sequence[Change]) -> "StoredThread":
        messages, state = {message.id: message for message in self.messages}, self.state
        order = list(messages)
        for change in changes:
            match change:
                case Added(message, before) if message.id not in messages:
                    place = order.index(before) if before in messages else len(order)
                    order.insert(place, message.id)
                    messages[message.id] = message
                case Replaced(message) if message.id in messages:
                    messages[message.id] = message
                case Removed(message_id) if messages.pop(message_id, None):
                    order.remove(message_id)
                case StateChanged():
                    state = change.applied_to(state)
        return StoredThread([messages[each] for each in order], state, self.revision)


class Store(Protocol):
    async def load(self, thread_id: str, known: str | None = None) -> StoredThread | None:
        """The thread, empty if it was never written. None if its revision is still `known`."""

    async def apply(self, thread_id: str, changes: Sequence[Change], revision: str) -> str | None:
        """Make all of the changes, or raise StorageError and make none.

        The thread takes the new `revision`, and its last one is returned. Changes come again if
        the answer was lost, so adding a message that is there already does nothing.
        """

    async def delete(self, *thread_ids: str) -> bool:
        """False if there was none of them."""


def thread_digest(thread_id: str) -> str:
    """For where the id must not stand, since it may hold a phone number."""
    return hashlib.sha256(thread_id.encode()).hexdigest()
