"""An agent whose `setup` raises."""

import os

import pytest

from antiphon_agents import Agent
from tests.support.caller import AUDIO
from tests.support.fake_model import FakeModel
from tests.support.servers import KEY, open_gateway
from tests.support.upstream import UPSTREAM_KEY, open_upstream


class Broken(Agent):
    name = "broken"
    apology = "So sorry."

    async def setup(self, thread):
        raise OSError("postgresql://app:hunter2@db is down")


@pytest.mark.parametrize("engine", ["cascade", "bridge"])
async def test_the_caller_hears_the_apology_and_nothing_is_answered(engine, caplog):
    os.environ["OPENAI_API_KEY"], model = UPSTREAM_KEY, FakeModel()
    async with (
        open_upstream("Fine.") as upstream,
        open_gateway(Broken(model=model), engine=engine, upstream_url=upstream.url) as client,
    ):
        async with client.call(KEY, "events=true") as caller:
            await caller.send("response.create")
            await caller.socket.wait_closed()
        assert [call["outcome"] for call in (await client.get("/api/v1/calls"))["data"]] == [
            "failed"
        ]
    (response,) = caller.all("response.done")
    assert "So sorry." in repr(response) and caller.all(AUDIO) and not model.requests
    assert caller.all("antiphon.call.ended")[0]["reason"] == "failed"
    assert caller.errors[-1]["code"] == "server_error" and caller.socket.close_code == 1011
    assert "hunter2" not in repr(caller.events) and "is down" in caplog.text
