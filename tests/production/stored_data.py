"""Databases as a release leaves them: python -m tests.production.stored_data NAME

This writes stored/NAME, which is never changed afterwards. It holds a SQLite file, a dump of
PostgreSQL, and what the routes said of each. A consultation in them is half done.
"""

import asyncio
import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

from fastapi.responses import PlainTextResponse

from antiphon_agents import Agent, tool
from antiphon_gateway.auth import Grant
from antiphon_gateway.keys import Keys
from tests.support.fake_model import FakeModel, calls
from tests.support.panel import member, panel
from tests.support.postgresql import postgresql
from tests.support.scholar import FACT, QUESTION, scholar
from tests.support.servers import open_gateway, serving, until

STORED = Path(__file__).with_name("stored")
CENTURY_DAYS = 36_500


@tool
async def order_status(order_id: int) -> str:
    return "Shipped."


def agents(documents, *, stalls):
    birch = member("birch", 6, seconds=0, **({"review": 10**6} if stalls else {}))
    desk = Agent(
        "desk",
        model=FakeModel(calls("order_status", order_id=42), "It has shipped."),
        tools=[order_status],
        symposium=panel(member("ash", seconds=0), birch, quorum=2),
        record_calls=True,
        recording_days=CENTURY_DAYS,
        learn=False,
    )
    return desk, Agent("shop", model=scholar(), documents=documents)


async def answer_at(client, route):
    response = (await client.request("GET", route)).raise_for_status()
    return len(response.content) if route.endswith("/recording") else response.json()


async def _fill(**settings):
    async def post(route, **body):
        return (await client.request("POST", f"/api/v1/{route}", json=body)).json()

    async def listed(route):
        return (await client.get(f"/api/v1/{route}"))["data"]

    async def has_answers():
        return (await client.get(f"/api/v1/consultations/{unfinished['id']}"))["phases"]

    async with (
        serving(PlainTextResponse(FACT)) as documents,
        open_gateway(*agents(documents, stalls=True), **settings) as client,
    ):
        await client.gateway.ready()
        key = await Keys(client.gateway.store.database).create("site", ["history"])
        grant = Grant("desk", "thé-1", {"customer": 7})
        secret, _ = await client.gateway.auth.mint(grant, CENTURY_DAYS * 86_400)
        async with client.call(secret) as caller:
            await caller.say("hello there")
            await caller.reply()
        await until(lambda: not client.gateway.capacity.in_use)
        await client.gateway.call_registry.until_logged()
        research = await post("consultations", agent="shop", question=QUESTION)
        await until(lambda: listed("knowledge?agent=shop"))
        [entry], [call] = await listed("knowledge?agent=shop"), await listed("calls")
        await post(f"knowledge/{entry['id']}/feedback", verdict="correct")
        unfinished = await post("consultations", agent="desk", question="What is 2 + 3?")
        await until(has_answers)
        routes = [
            "threads/thé-1",
            f"calls/{call['id']}",
            f"calls/{call['id']}/recording",
            f"consultations/{research['id']}",
            f"knowledge/{entry['id']}",
        ]
        answers = {route: await answer_at(client, f"/api/v1/{route}") for route in routes}
    given = {"key": key, "secret": secret, "documents": documents}
    return given | {"unfinished": unfinished["id"], "answers": answers}


def _write(folder):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), postgresql() as server:
        url = server.create_database()
        facts = {
            "sqlite": asyncio.run(_fill()),
            "postgresql": asyncio.run(_fill(database_url=url, data_dir="other")),
        }
        with closing(sqlite3.connect(".antiphon/antiphon.db")) as database:
            database.execute("VACUUM INTO 'copy.db'")
        dump = server.run("pg_dump", "--no-owner", url)
        folder.mkdir(parents=True)
        (folder / "sqlite.db.gz").write_bytes(gzip.compress(Path("copy.db").read_bytes()))
        (folder / "postgresql.sql.gz").write_bytes(gzip.compress(dump.encode()))
        (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    with patch("socket.gethostname", return_value="gateway"):
        _write(STORED / sys.argv[1])
