"""Recall's hits, false hits and speed: python -m benchmarks.recall [DATABASE_URL]

The pairs are model-labelled. It uses SQLite, and also the database that is named, which has to
be empty.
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
from antiphon_agents.knowledge.questions import key_of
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
    return Entry(new_id("know"), agent, *about, 0.6, 0.6, "active", time.time(), key_of(question))


def as_transcribed(question: str) -> str:
    """With no commas, no question mark and no capital at the start of a word."""
    said = question.replace(", ", " ").rstrip("?").split()
    return " ".join(word.lower() if word.istitle() else word for word in said)


async def count_hits(base: KnowledgeBase, name: str) -> Counter[str]:
    """With all of a file's questions stored, so that a near miss may also hit another's entry."""
    pairs, counts = read_pairs(name), Counter[str]()
    for pair in pairs:
        await base.entries.add(entry_for(name, pair["question"]))
    for pair in pairs:
        hit = await base.entries.recall(name, pair["paraphrase"])
        false_hit = await base.entries.recall(name, pair["near_miss"])
        counts.update(pairs=1, hits=bool(hit and hit.question == pair["question"]))
        repeat = await base.entries.recall(name, as_transcribed(pair["question"]))
        counts.update(repeats=bool(repeat and repeat.question == pair["question"]))
        counts.update(false_hits=bool(false_hit) + bool(hit and hit.question != pair["question"]))
    return counts


async def fill(databases: list[Database], questions: list[str]) -> None:
    """In batches, and without the index, which recall does not use."""
    for start in range(0, len(questions), BATCH):
        batch = [entry_for("large", question) for question in questions[start : start + BATCH]]
        rows = [ENTRY.dump_python(entry, mode="json", exclude={"objections"}) for entry in batch]
        for database in databases:
            async with database.transaction() as connection:
                await connection.execute(tables.entries.insert(), rows)


async def time_recall(database: Database, stored: list[str]) -> str:
    """Half of the questions are stored ones, as transcribed, and half are near misses."""
    base, waits, right = KnowledgeBase(database), [], 0
    for number, question in enumerate(random.sample(stored, QUERIES)):
        asked = as_transcribed(question) if number % 2 else question.replace("?", " mini?")
        began = time.perf_counter()
        hit = await base.entries.recall("large", asked, "caller")
        waits.append((time.perf_counter() - began) * 1000)
        right += (hit and hit.question) == (question if number % 2 else None)
    median, p95 = np.percentile(waits, [50, 95])
    times = f"{median:.0f} ms | {p95:.0f} ms"
    return f"| {len(stored):,} | {times} | {right} of {QUERIES} |"


async def main(urls: list[str]) -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        databases = [Database(url, Path(folder), stays_open=True) for url in (None, *urls)]
        for database in databases:
            await SqlStore(database).migrate()
        for name in ("tuning", "held_out"):
            print(name, dict(await count_hits(KnowledgeBase(databases[0]), name)), flush=True)
        products = (f"X{number} {thing}" for number in itertools.count(100) for thing in THINGS)
        questions = (form.format(product) for product in products for form in FORMS)
        stored: list[str] = []
        print("| Database | Entries | Median | p95 | Right |\n" + "|---" * 5 + "|")
        for size in SIZES:
            await fill(databases, new := [*itertools.islice(questions, size - len(stored))])
            stored += new
            for database in databases:
                kind = database.plain_url.partition(":")[0]
                print(f"| {kind}", await time_recall(database, stored), flush=True)
        for database in databases:
            await database.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
