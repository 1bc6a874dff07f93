"""A program that follows the first release's docs, and a database that the release wrote."""

import asyncio
import gzip
import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from antiphon_agents import load_agents
from tests.production.stored_data import answer_at
from tests.production.test_stored_data import cut_to
from tests.support.needs import missing
from tests.support.servers import open_gateway

# Read on import, since a test sees no ANTIPHON_ variable and runs in a folder of its own.
RELEASED_DIR = (chosen := os.environ.get("ANTIPHON_RELEASED_DIR")) and Path(chosen).resolve()
CENTURY_SECONDS = 100 * 365 * 86_400


@pytest.fixture
def released():
    if not (RELEASED_DIR and RELEASED_DIR.is_dir()):
        missing("Set ANTIPHON_RELEASED_DIR to test the first release; see docs/development.md.")
    return RELEASED_DIR


async def test_the_released_program_runs(released, script):
    os.environ["ANTIPHON_DATA_DIR"] = "data"
    program = await asyncio.create_subprocess_exec(sys.executable, released / "library.py")
    assert await program.wait() == 0
    assert set(script.asked) == {"compatible:scripted"}


async def test_the_released_database_gives_the_same_answers_and_takes_a_call(released, script):
    facts = json.loads((released / "facts.json").read_text("utf-8"))
    Path(".antiphon").mkdir()
    file = Path(".antiphon/antiphon.db")
    file.write_bytes(gzip.decompress((released / "antiphon.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:  # recordings expire after 30 days
        later = "UPDATE antiphon_calls SET recorded_until = recorded_until + ?"
        database.execute(later, [CENTURY_SECONDS])

    expected = {}
    for thread_id, thread in facts["threads"].items():
        expected[f"threads/{thread_id}"] = thread
    for call in facts["calls"]:
        expected[f"calls/{call['id']}/recording"] = call.pop("recording_bytes")
        expected[f"calls/{call['id']}"] = call
    for consultation in facts["consultations"]:
        result = {"final": consultation.pop("final")}
        expected[f"consultations/{consultation['id']}"] = consultation | {"result": result}

    async with open_gateway(*load_agents(released / "antiphon.yaml").values()) as client:
        for route, said in expected.items():
            assert cut_to(said, await answer_at(client, f"/api/v1/{route}")) == said
        before = await client.history("typed")
        async with client.call(await client.mint(antiphon={"thread_id": "typed"})) as caller:
            await caller.write("Again?")
            await caller.reply()
        after = await client.history("typed")
    assert after[: len(before)] == before and ("user", "Again?") in after
