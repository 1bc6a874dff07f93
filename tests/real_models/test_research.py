"""The handbook example, spoken to, with no provider key."""

import sys
from pathlib import Path

import pytest

from antiphon_agents.consulting.telling import PHRASES
from tests.support.caller import text_of
from tests.support.process import serve_command
from tests.support.servers import Client, until

EXAMPLE = Path(__file__).parents[2] / "examples/handbook.yaml"


@pytest.mark.slow
async def test_one_caller_has_it_researched_and_the_next_is_told_at_once(speech, tmp_path):
    async def say(caller, text):
        await caller.stream((await speech.default_voice.synthesize(text, 1, 0)).resampled(24_000))

    async def entries():
        return (await client.request("GET", "/api/v1/knowledge", served.key)).json()["data"]

    with serve_command([sys.executable, "-m", "antiphon_gateway"], tmp_path, EXAMPLE) as served:
        async with (client := Client(served.url)).call(served.key) as first:
            await say(first, "Research this, how much does express delivery cost?")
            assert await first.reply() == PHRASES["research_started"]
            news = text_of((await first.next("response.done", within=200))["response"])
        await until(entries)
        async with client.call(served.key) as second:
            await say(second, "How much does express delivery cost?")
            recalled = await second.reply()
        assert (await entries())[0]["uses"] == 1
    assert "9" in news and news.endswith("That is from service.")
    assert recalled == "Express delivery costs 9 euros. That is from service."  # the page's words
