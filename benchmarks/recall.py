"""Recall's hits, false hits and speed: python -m benchmarks.recall [DATABASE_URL]

The pairs are model-labelled. The rules were written with `tuning` in view, and `held_out` was not
read. The database has to be empty.
"""

import asyncio
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from antiphon_agents.knowledge import tables
from antiphon_agents.knowledge.base import KnowledgeBase
from antiphon_agents.knowledge.entries import ENTRY
from antiphon_agents.knowledge.index import make_cards
from antiphon_agents.knowledge.records import Entry
from antiphon_agents.messages import new_id
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.sql import SqlStore

PAIRS = Path(__file__).with_name("pairs")
SIZES, QUERIES, BATCH = (10_000, 100_000), 400, 1000
FORMS = (
    "How long is the warranty on the {}?",
    "How much does the {} cost?",
    "How do I reset the {}?",
    "What is the weight of the {}?",
    "Where can I get the {} repaired?",
)
THINGS = ["kettle", "router", "laptop", "heater", "camera", "drill", "printer", "scooter"]


def read_pairs(name: str) -> list[dict[str, str]]:
    return [*map(json.loads, (PAIRS / f"{name}.jsonl").read_text("utf-8").splitlines())]


def entry_for(agent: str, question: str) -> Entry:
    about = question, "topic", "A mistake.", "The answer.", "The answer.", (), "consensus"
    return Entry(new_id("know"), agent, *about, 0.6, 0.6, "active", time.time())


async def count_hits(base: KnowledgeBase, name: str) -> Counter[str]:
    """With all of a file's questions stored, so that a near miss may also hit another's entry."""
    pairs, counts = read_pairs(name), Counter[str]()
    for pair in pairs:
        await base.entries.add(entry_for(name, pair["question"]))
    for pair in pairs:
        hit = await base.entries.recall(name, pair["paraphrase"])
        false_hit = await base.entries.recall(name, pair["near_miss"])
        counts.update(pairs=1, hits=bool(hit and hit.question == pair["question"]))
        counts.update(false_hits=bool(false_hit) + bool(hit and hit.question != pair["question"]))
    return counts


async def fill(base: KnowledgeBase, database: Database, questions: list[str]) -> None:
    """As `add` stores them, in batches."""
    for start in range(0, len(questions), BATCH):
        batch = questions[start : start + BATCH]
        cards, entries = await make_cards(batch, batch), [entry_for("large", q) for q in batch]
        async with database.transaction() as connection:
            rows = [ENTRY.dump_python(entry, mode="json") for entry in entries]
            await connection.execute(tables.entries.insert(), rows)
            for entry, card in zip(entries, cards, strict=True):
                await base.entries._index.replace(connection, "knowledge:large", entry.id, [card])


async def time_recall(database: Database, stored: list[str]) -> str:
    """Half of the questions are stored ones in other words, and half are near misses."""
    base, began = KnowledgeBase(database), time.perf_counter()
    await base.warm_up("large")
    loading, waits, right = time.perf_counter() - began, [], 0
    for number, question in enumerate(random.sample(stored, QUERIES)):
        asked = (
            f"Could you tell me, {question.lower()}"
            if number % 2
            else question.replace("?", " mini?")
        )
        began = time.perf_counter()
        hit = await base.entries.recall("large", asked, "caller")
        waits.append((time.perf_counter() - began) * 1000)
        right += (hit and hit.question) == (question if number % 2 else None)
    median, p95 = np.percentile(waits, [50, 95])
    times = f"{median:.0f} ms | {p95:.0f} ms"
    return f"| {len(stored):,} | {times} | {right} of {QUERIES} | {loading:.1f} s |"


async def main(url: str | None) -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        database = Database(url, Path(folder), stays_open=True)
        await SqlStore(database).migrate()
        base = KnowledgeBase(database)
        for name in ("tuning", "held_out"):
            print(name, dict(await count_hits(base, name)), flush=True)
        products = (f"X{number} {thing}" for number in itertools.count(100) for thing in THINGS)
        questions = (form.format(product) for product in products for form in FORMS)
        stored: list[str] = []
        print("| Entries | Median | p95 | Right | First load |\n|---|---|---|---|---|")
        for size in SIZES:
            await fill(base, database, new := [*itertools.islice(questions, size - len(stored))])
            stored += new
            print(await time_recall(database, stored), flush=True)
        await database.close()


if __name__ == "__main__":
    asyncio.run(main(next(iter(sys.argv[1:]), None)))
