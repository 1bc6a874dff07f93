"""A gateway for the official SDKs to call, on each engine. The bridge leads to a second one."""

import os
from contextlib import AsyncExitStack

import pytest

from antiphon_agents import Agent, ModelError, tool
from antiphon_pipeline.engines.bridge.reply import RECITE
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import KEY, open_gateway

STORY = "One two three four five six seven eight nine ten. " * 6


@tool
async def look_up() -> str:
    """Find the caller."""
    return "Known."


def answer(request):
    """It first runs a tool of the gateway's own, which no SDK may notice."""
    if recited := request.messages[0].text.partition(RECITE)[2]:  # as the bridge's upstream
        return recited
    last, names = request.messages[-1], [spec.name for spec in request.tools]
    if result := last.tool_result:
        is_billing = "You bill." in request.messages[0].text
        return "Billing here." if is_billing else {"Known.": "Hello."}.get(result.output, "Sunny.")
    return {
        "hello": calls("look_up"),
        "weather": calls("get_weather", city="Paris"),
        "billing": calls(next((name for name in names if name.startswith("transfer")), "")),
        "story": STORY,
        "stop": "Stopped.",
        "break": ModelError("It is down."),
    }[last.text.split()[-1]]


@pytest.fixture
def greeting():
    return None


@pytest.fixture(params=["cascade", "bridge"])
async def gateway(request, greeting):
    model, settings = FakeModel(answer), {"engine": request.param}
    async with AsyncExitStack() as stack:
        if request.param == "bridge":
            far = await stack.enter_async_context(
                open_gateway(Agent("far", model=model, apology="Sorry."), data_dir="far")
            )
            os.environ["OPENAI_API_KEY"] = KEY
            settings["upstream_url"] = f"{far.url.replace('http', 'ws')}/v1/realtime"
        agent = Agent("helper", model=model, tools=[look_up], greeting=greeting, apology="Sorry.")
        yield await stack.enter_async_context(open_gateway(agent, **settings))
