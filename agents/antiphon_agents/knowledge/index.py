"""Search by words and by meaning at once.

The database ranks the words. The vectors are stored there too, and each process compares them in
memory, where it catches up by a shelf's revision.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import anyio.to_thread
import numpy as np
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from ..storage.database import Database, insert_into
from .embedding import WIDTH, Vectors, embed
from .tables import cards, shelves
from .terms import terms

RANK_OFFSET = 60
"""Of reciprocal rank fusion."""
MOST_TERMS, LOAD_ROWS = 24, 5000
BY_WORDS = {
    "sqlite": (
        " AND ",
        " OR ",
        "SELECT id FROM antiphon_words CROSS JOIN antiphon_cards ON id = antiphon_words.rowid"
        " WHERE antiphon_words MATCH :words AND shelf = :shelf ORDER BY rank LIMIT :limit",
    ),
    "postgresql": (
        " & ",
        " | ",
        "SELECT id FROM antiphon_cards, to_tsquery('simple', :words) AS wanted"
        " WHERE to_tsvector('simple', words) @@ wanted AND shelf = :shelf"
        " ORDER BY ts_rank(to_tsvector('simple', words), wanted) DESC LIMIT :limit",
    ),
}


@dataclass(frozen=True)
class Card:
    words: str
    vector: bytes
    content: Any


@dataclass(frozen=True)
class Found:
    owner: str
    content: Any
    similarity: float
    shares_words: bool


async def make_cards(texts: Sequence[str], contents: Sequence[Any]) -> list[Card]:
    words = await anyio.to_thread.run_sync(lambda: [" ".join(_tokens(text)) for text in texts])
    vectors = (vector.astype("<f4").tobytes() for vector in await embed(texts))
    return list(map(Card, words, vectors, contents))


def _tokens(text: str) -> list[str]:
    """Letters and digits only, so that both databases split them alike and none is an operator."""
    return [token for term in terms(text) if (token := "".join(filter(str.isalnum, term))[:64])]


class _Shelf:
    def __init__(self) -> None:
        self.revision, self.ids, self.lock = 0, list[int](), asyncio.Lock()
        self._vectors: Vectors = np.zeros((0, WIDTH), np.float32)

    def extend(self, rows: Sequence[Any]) -> None:
        start, end = len(self.ids), len(self.ids) + len(rows)
        if end > len(self._vectors):
            self._vectors = np.pad(self._vectors[:start], ((0, end * 5 // 4 - start), (0, 0)))
        data = b"".join(row.vector for row in rows)
        self._vectors[start:end] = np.frombuffer(data, "<f4").reshape(-1, WIDTH)
        self.ids += [row.id for row in rows]

    def nearest(self, vector: Vectors, limit: int) -> list[int]:
        scores = self._vectors[: len(self.ids)] @ vector
        best = (
            np.argpartition(-scores, limit)[:limit] if len(scores) > limit else range(len(scores))
        )
        return [self.ids[i] for i in sorted(best, key=lambda i: -scores[i]) if scores[i] > 0]

    def forget(self, ids: set[int]) -> None:
        self._vectors[np.flatnonzero(np.isin(self.ids, list(ids)))] = 0


class Index:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._shelves: defaultdict[str, _Shelf] = defaultdict(_Shelf)

    async def replace(
        self, connection: AsyncConnection, shelf: str, owner: str, new: Sequence[Card]
    ) -> None:
        """The shelf's row stays locked until the commit, so revisions appear in order."""
        bump = insert_into(connection, shelves).values(name=shelf, revision=1)
        bump = bump.on_conflict_do_update(
            index_elements=["name"], set_={"revision": shelves.c.revision + 1}
        )
        revision = await connection.scalar(bump.returning(shelves.c.revision))
        await connection.execute(cards.delete().filter_by(shelf=shelf, owner=owner))
        if new:
            place = {"shelf": shelf, "owner": owner, "revision": revision}
            await connection.execute(cards.insert(), [vars(card) | place for card in new])

    async def search(
        self, name: str, text: str, limit: int, *, every_word: bool = False
    ) -> list[Found]:
        shelf = self._shelves[name]
        await self._catch_up(name, shelf)
        if not shelf.ids:
            return []
        vector = (await embed([text]))[0]
        while True:
            by_meaning = await anyio.to_thread.run_sync(shelf.nearest, vector, limit * 2)
            async with self._database.transaction() as connection:
                by_words = await _by_words(connection, name, text, limit * 2, every_word)
                wanted = cards.select().where(cards.c.id.in_({*by_meaning, *by_words}))
                rows = {row.id: row for row in await connection.execute(wanted)}
            if not (gone := set(by_meaning) - rows.keys()):
                break
            await anyio.to_thread.run_sync(shelf.forget, gone)
        scores = Counter[int]()
        for ranking in (by_meaning, by_words):
            scores.update({key: 10**6 // (RANK_OFFSET + at) for at, key in enumerate(ranking)})
        best = [rows[key] for key, _ in scores.most_common() if key in rows][:limit]
        return [
            Found(
                r.owner, r.content, float(np.frombuffer(r.vector, "<f4") @ vector), r.id in by_words
            )
            for r in best
        ]

    async def _catch_up(self, name: str, shelf: _Shelf) -> None:
        """In batches, since other users of the database wait meanwhile."""
        async with shelf.lock:
            async with self._database.transaction() as connection:
                revision = await connection.scalar(
                    sa.select(shelves.c.revision).filter_by(name=name)
                )
            while shelf.revision < (revision or 0):
                newer = sa.select(cards.c.id, cards.c.vector, cards.c.revision).filter_by(
                    shelf=name
                )
                newer = newer.where(cards.c.revision > shelf.revision).order_by(cards.c.revision)
                last = newer.with_only_columns(cards.c.revision).offset(LOAD_ROWS).limit(1)
                async with self._database.transaction() as connection:
                    upto = await connection.scalar(last) or revision or 0
                    rows = (await connection.execute(newer.where(cards.c.revision <= upto))).all()
                await anyio.to_thread.run_sync(shelf.extend, rows)
                shelf.revision = upto


async def _by_words(
    connection: AsyncConnection, shelf: str, text: str, limit: int, every_word: bool
) -> list[int]:
    both, either, statement = BY_WORDS[connection.dialect.name]
    if not (tokens := list(dict.fromkeys(_tokens(text)))[:MOST_TERMS]):
        return []
    given = {"words": (both if every_word else either).join(tokens), "shelf": shelf, "limit": limit}
    return list(await connection.scalars(sa.text(statement), given))
