"""Search by words and by meaning at once.

The database finds the words. The vectors are stored there too, and each process compares them in
memory, where it catches up by a shelf's revision. What either finds is ranked by its similarity,
plus a weight for each of the query's words that grows with its rarity, since embeddings hardly
tell one name from another.
"""

import asyncio
import math
from collections import defaultdict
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
from .terms import as_token, codes, particulars, terms

MOST_TERMS, LOAD_ROWS = 24, 5000
WORD_WEIGHT, NAME_WEIGHT = 0.5, 1
"""Of one that only a single card has, beside a similarity of at most 1."""
COMMON = 300
"""A word that so many cards have has no weight."""
MATCHING = {
    "sqlite": "antiphon_words CROSS JOIN antiphon_cards ON id = antiphon_words.rowid"
    " WHERE antiphon_words MATCH :{0} AND shelf = :shelf",
    "postgresql": "antiphon_cards"
    " WHERE to_tsvector('simple', words) @@ to_tsquery('simple', :{0}) AND shelf = :shelf",
}
EITHER_AND_RANK = {
    "sqlite": (" OR ", "rank"),
    "postgresql": (
        " | ",
        "ts_rank(to_tsvector('simple', words), to_tsquery('simple', :words)) DESC",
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
    return [*codes(text), *filter(None, map(as_token, terms(text)))]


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

    async def search(self, name: str, text: str, limit: int) -> list[Found]:
        shelf = self._shelves[name]
        await self._catch_up(name, shelf)
        if not shelf.ids:
            return []
        vector = (await embed([text]))[0]
        tokens = [*dict.fromkeys(await anyio.to_thread.run_sync(_tokens, text))][:MOST_TERMS]
        async with self._database.transaction() as connection:
            counts = await _count(connection, name, tokens)
            rare = [token for token, count in counts.items() if count <= limit]
            by_words = await _by_words(connection, name, tokens, limit * 2)
            # PostgreSQL's rank takes no account of rarity.
            by_words += await _by_words(connection, name, rare, limit * len(rare))
        while True:
            by_meaning = await anyio.to_thread.run_sync(shelf.nearest, vector, limit * 2)
            async with self._database.transaction() as connection:
                wanted = cards.select().where(cards.c.id.in_({*by_meaning, *by_words}))
                rows = (await connection.execute(wanted.order_by(cards.c.id))).all()
            if not (gone := set(by_meaning) - {row.id for row in rows}):
                break
            await anyio.to_thread.run_sync(shelf.forget, gone)
        weights = await anyio.to_thread.run_sync(_weights, text, counts, len(shelf.ids))
        return (await anyio.to_thread.run_sync(_ranked, rows, vector, weights))[:limit]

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


def _weights(text: str, counts: dict[str, int], total: int) -> dict[str, float]:
    names = {*codes(text), *filter(str.isalpha, particulars(text))}
    scale = math.log(min(total, COMMON) + 1)
    return {
        token: (NAME_WEIGHT if token in names else WORD_WEIGHT) * (1 - math.log(count) / scale)
        for token, count in counts.items()
        if count
    }


def _ranked(rows: Sequence[Any], vector: Vectors, weights: dict[str, float]) -> list[Found]:
    scored = []
    for row in rows:
        similarity = float(np.frombuffer(row.vector, "<f4") @ vector)
        shared = weights.keys() & row.words.split()
        score = similarity + sum(weights[token] for token in shared)
        scored.append((score, Found(row.owner, row.content, similarity, bool(shared))))
    return [found for _, found in sorted(scored, key=lambda pair: -pair[0])]


async def _count(connection: AsyncConnection, shelf: str, tokens: list[str]) -> dict[str, int]:
    """How many cards have each, up to COMMON."""
    if not tokens:
        return {}
    given = {f"token{number}": token for number, token in enumerate(tokens)}
    matching = (MATCHING[connection.dialect.name].format(name) for name in given)
    counts = (f"(SELECT count(*) FROM (SELECT 1 FROM {m} LIMIT {COMMON}) AS few)" for m in matching)
    row = await connection.execute(sa.text(f"SELECT {', '.join(counts)}"), given | {"shelf": shelf})
    return dict(zip(tokens, row.one(), strict=True))


async def _by_words(
    connection: AsyncConnection, shelf: str, tokens: list[str], limit: int
) -> list[int]:
    if not tokens:
        return []
    either, rank = EITHER_AND_RANK[kind := connection.dialect.name]
    statement = f"SELECT id FROM {MATCHING[kind].format('words')} ORDER BY {rank} LIMIT :limit"
    given = {"words": either.join(tokens), "shelf": shelf, "limit": limit}
    return list(await connection.scalars(sa.text(statement), given))
