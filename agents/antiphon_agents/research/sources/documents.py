"""An agent's own documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...knowledge.files import root_of
from ...knowledge.records import Passage
from ..angles import Kind

if TYPE_CHECKING:
    from ...knowledge.documents import DocumentStore

MOST_PASSAGES = 6


class Documents:
    kind: Kind = "documents"

    def __init__(self, library: DocumentStore, agent: str, libraries: Mapping[str, str]) -> None:
        self._library, self._agent = library, agent
        self._docs = {name.casefold(): root_of(place) for name, place in libraries.items()}

    async def index_libraries(self, names: Sequence[str]) -> None:
        await self._library.freshen(self._agent, [self._docs[n] for n in names if n in self._docs])

    async def search(self, query: str) -> list[Passage]:
        return await self._library.search(self._agent, query, MOST_PASSAGES)
