"""The bridge with real audio: to a second gateway, and to OpenAI if there is a key."""

import os

import pytest

from antiphon_agents import Agent, tool
from antiphon_gateway.gateway import Gateway
from tests.support import needs
from tests.support.servers import open_gateway

OPENAI_KEY = os.environ.get("OPENAI_API_KEY")  # read on import, since tests do not see it


async def test_to_a_second_gateway(served):
    os.environ["OPENAI_API_KEY"] = served.key
    agent, url = (
        Agent("near", max_output_tokens=30),
        f"{served.url.replace('http', 'ws')}/v1/realtime",
    )
    async with (
        open_gateway(agent, kind=Gateway, engine="bridge", upstream_url=url) as near,
        near.call() as caller,
    ):
        await caller.stream(needs.clip("01cefd6f_03").audio)
        assert await caller.reply()
    assert caller.turns == ["I would like to reset my password."]
    assert caller.audio.waveform.std() > 0.02 and not caller.errors


@pytest.mark.skipif(not OPENAI_KEY, reason="Set OPENAI_API_KEY to make one short, paid call.")
async def test_to_openai(speech):
    asked = []

    @tool
    async def order_status(order_id: str) -> str:
        """Look up where an order is."""
        asked.append(order_id)
        return "It arrives on Friday."

    os.environ["OPENAI_API_KEY"] = OPENAI_KEY
    agent = Agent(
        "near", "Look orders up. Answer briefly.", tools=[order_status], allow_direct=True
    )
    async with open_gateway(agent, kind=Gateway, engine="bridge") as near, near.call() as caller:
        await caller.stream(await speech.default_voice.synthesize("Where is order 42?", 1, 0))
        assert "Friday" in await caller.reply()
        assert (await near.mint(antiphon={"direct": True})).startswith("ek_")
    assert asked == ["42"] and "order" in caller.turns[0] and not caller.errors
