"""What any release has stored opens whole, through the migrations."""

import gzip
import json
import os
from pathlib import Path

import pytest

from tests.support.scholar import FACT, PARAPHRASE
from tests.support.servers import open_gateway, until

from .stored_data import STORED, agents, answer_at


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
            asked = {"agent": "shop", "question": PARAPHRASE, "fresh": fresh}
            begun = (await client.request("POST", "/api/v1/consultations", json=asked)).json()
            assert begun["recalled"] is not fresh
        await until(lambda: any(FACT in r.messages[-1].text for r in shop.model.requests))
        await until(is_finished)
