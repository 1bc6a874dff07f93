"""What research asks of a source."""

from collections.abc import Awaitable, Sequence
from typing import Protocol

from ...knowledge.records import Passage
from ..angles import Kind


class Source(Protocol):
    """It may also have the coroutines `index_libraries(names)`, called first, and `close()`."""

    @property
    def kind(self) -> Kind: ...

    def search(self, query: str) -> Awaitable[Sequence[Passage]] | Sequence[Passage]:
        """The best come first."""
