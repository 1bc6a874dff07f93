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


class Store(Protocol):
    async def load(self, thread_id: str) -> StoredThread:
        """The thread, which is empty if it was never written."""

    async def apply(self, thread_id: str, changes: Sequence[Change]) -> None:
        """Make all of the changes, or raise StorageError and make none."""
