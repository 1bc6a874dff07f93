"""The knowledge base of one database."""

from ..storage.database import Database
from .documents import DocumentStore
from .entries import Entries
from .index import Index
from .records import Entry


class KnowledgeBase:
    def __init__(self, database: Database) -> None:
        index = Index(database)
        self.entries = Entries(database, index)
        self.library = DocumentStore(database, index, self.entries)

    async def warm_up(self, agent: str) -> None:
        """Load the libraries and, if it has documents, the model and the vectors."""
        await self.entries.answering(agent, "warm up")
        await self.library.search(agent, "warm up", 1)

    async def recall(self, agent: str, question: str, caller: str | None) -> Entry | None:
        """Not one whose document has changed."""
        entry = await self.entries.recall(agent, question, caller)
        if entry and await self.library.check(agent, entry.evidence):
            return await self.entries.recall(agent, question, caller)
        return entry

    async def current_entries(self, agent: str) -> Entries:
        """Once those whose documents have changed are retired."""
        await self.library.freshen(agent)
        return self.entries
