"""What any release has stored opens whole, through the migrations."""

import gzip
import json
import os
from pathlib import Path

import pytest
import sqlalchemy as sa

from antiphon_agents.knowledge.feedback import digest_of
from antiphon_agents.storage.database import Database
from tests.support.scholar import FACT, RETYPED
from tests.support.servers import open_gateway, until

from .stored_data import STORED, agents, answer_at
from .test_erasing import everything_stored


@pytest.fixture(params=["sqlite", "postgresql"])
def facts(request, release):
    kind = request.param
    [packed] = release.glob(f"{kind}.*.gz")
    content = gzip.decompress(packed.read_bytes())
    if kind == "sqlite":
        Path(".antiphon").mkdir()
        Path(".antiphon/antiphon.db").write_bytes(content)
    else:
        server = request.getfixturevalue("postgresql_server")
        os.environ["ANTIPHON_DATABASE_URL"] = url = server.create_database()
        server.run("psql", "-v", "ON_ERROR_STOP=1", url, given=content.decode())
    return json.loads((release / "facts.json").read_text())[kind]


def cut_to(old, new):
    """A later release may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [*map(cut_to, old, new)]
    return new


@pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
async def test_a_stored_database_opens_whole_and_its_work_goes_on(facts):
    async def is_finished():
        found = await client.get(f"/api/v1/consultations/{facts['unfinished']}")
        return found["status"] == "completed"

    desk, shop = agents(facts["documents"], stalls=False)
    async with open_gateway(desk, shop, takeover_seconds=1) as client:
        for route, said in facts["answers"].items():
            assert cut_to(said, await answer_at(client, f"/api/v1/{route}")) == said
        assert (await client.request("GET", "/api/v1/threads", facts["key"])).is_success

        async with client.call(facts["secret"]) as caller:
            await caller.write("Again?")
            await caller.reply()
        assert ("user", "hello there") in desk.model.shown()

        for fresh in (False, True):
            asked = {"agent": "shop", "question": RETYPED, "fresh": fresh}
            begun = (await client.request("POST", "/api/v1/consultations", json=asked)).json()
            assert begun["recalled"] is not fresh
        await until(lambda: any(FACT in r.messages[-1].text for r in shop.model.requests))
        await until(is_finished)


async def add_what_callers_taught(entries):
    """As the first release stored it, beside the rows of `format-1`."""

    def add(connection):
        def copy(name, **changes):
            table = sa.Table(f"antiphon_{name}", sa.MetaData(), autoload_with=connection)
            row = connection.execute(table.select().limit(1)).mappings().one()
            connection.execute(table.insert().values({**row, **changes}))
            return row

        for number, (key, (question, answer)) in enumerate(entries.items(), 100):
            copy("knowledge", id=key, question=question, answer=answer, created_at=2.0)
            card = {"shelf": "knowledge:shop", "words": question.lower(), "content": question}
            copy("cards", id=number, owner=key, **card)
        asked = {"thread_id": "thé-1", "entry_id": "call", "status": "completed"}
        copy("consultations", id="first", created_at=1.0, **asked)
        copy("consultations", id="recalled", created_at=3.0, **asked | {"entry_id": "command"})
        arguments = json.dumps({"question": entries["text"][0]})
        part = {"type": "tool_call", "id": "c", "name": "research", "arguments": arguments}
        body = {"role": "assistant", "content": [part], "id": "m", "created_at": 1.0}
        copy("messages", id="m", position=99, body=body)
        copy("knowledge_votes", entry_id="command", voter=digest_of("caller thé-1"), weight=-0.2)

    database = Database(os.getenv("ANTIPHON_DATABASE_URL"))
    async with database.transaction() as connection:
        await connection.run_sync(add)
    await database.close()


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")
@pytest.mark.parametrize("release", [STORED / "format-1"], ids=["format-1"])
async def test_stored_entries_from_callers_wait_for_approval_and_go_with_their_thread(facts):
    async def entries():
        listed = (await client.get("/api/v1/knowledge?agent=shop"))["data"]
        return {e["id"]: (e["status"], e["sessionId"], e["flagged"]) for e in listed[1:]}

    await add_what_callers_taught(
        {
            "call": ("Is a quokka safe?", FACT),
            "text": ("Is my quokka well?", FACT),
            "command": ("Is the KX-417 covered?", FACT),
            "unknown": ("Is it wise?", "A model wrote this."),
        }
    )
    async with open_gateway(*agents(facts["documents"], stalls=False)) as client:
        others = {"unknown": ("pending", None, False), "command": ("active", None, True)}
        callers = dict.fromkeys(("call", "text"), ("pending", "thé-1", False))
        assert await entries() == others | callers
        assert (await client.request("DELETE", "/api/v1/threads/thé-1")).is_success
        assert await entries() == others | {"command": ("active", None, False)}
        stored = await everything_stored(client)
    assert "kx417" in stored["antiphon_cards"] and "quokka" not in repr(stored)
    assert not any(b"quokka" in file.read_bytes() for file in Path().glob(".antiphon/*.db*"))
