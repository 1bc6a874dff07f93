"""Direct mode. A second gateway stands in for OpenAI, and an aiortc client for the browser."""

import os
from contextlib import asynccontextmanager

import pytest

from antiphon_agents import Agent, ConfigError, Message, Thread, ToolContext, tool
from tests.support.bridged import stored
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import KEY, open_gateway, until
from tests.support.webrtc import webrtc_call

SECRETS = "/v1/realtime/client_secrets"


@tool
async def my_orders(context: ToolContext) -> str:
    """List the caller's orders."""
    return f"Orders of {context.thread.state['customer']}."


@asynccontextmanager
async def open_provider(model):
    async with open_gateway(Agent("far", model=model), data_dir="far") as far:
        os.environ["OPENAI_API_KEY"] = KEY
        os.environ["ANTIPHON_UPSTREAM_URL"] = f"{far.url.replace('http', 'ws')}/v1/realtime"
        yield far


async def test_the_library_mints_a_secret_with_the_agent_and_its_history():
    thread = Thread()
    thread.add(Message.of("user", "I am Ada."))
    async with open_provider(FakeModel()):
        with pytest.raises(ConfigError, match="allow_direct"):
            await Agent("shy").create_realtime_session(thread)
        agent = Agent("helper", "Be brief.", tools=[my_orders], allow_direct=True)
        minted = await agent.create_realtime_session(thread, seconds=60)
    assert minted.value.startswith("ek_") and minted.thread is thread and minted.expires_at
    assert minted.session["instructions"].startswith("Be brief.")
    assert "Ada" not in str(minted.session)
    assert [(item["role"], item["content"][0]["text"]) for item in minted.items] == [
        ("user", "I am Ada.")
    ]
    assert [each["name"] for each in minted.session["tools"]] == ["my_orders"]


async def test_the_gateway_attaches_runs_tools_and_keeps_the_thread():
    model = FakeModel(
        calls("my_orders"), "It is fine.", "one two three four five six " * 5, "Good."
    )
    agents = Agent("helper", tools=[my_orders], allow_direct=True), Agent("shy")
    async with open_provider(model) as far, open_gateway(*agents, engine="bridge") as ours:
        asked = {"antiphon": {"direct": True, "state": {"customer": 7}}}
        shy = await ours.request("POST", SECRETS, json=asked | {"session": {"model": "shy"}})
        assert shy.status_code == 403
        minted = (await ours.request("POST", SECRETS, json=asked)).json()
        thread = await ours.gateway.runtime.threads.open(minted["antiphon"]["thread_id"])
        async with webrtc_call(far, minted["value"]) as browser:
            route = f"{browser.answer.headers['location']}/attach"
            attempts = [await ours.request("POST", route, json=minted["antiphon"]) for _ in "12"]
            assert [attempt.status_code for attempt in attempts] == [200, 409]
            await browser.say("hello there")
            await browser.reply()
            assert await browser.reply() == "It is fine."
            assert model.shown()[-1] == ("tool", "Orders of 7.")
            await browser.write("Count.")
            await browser.next("output_audio_buffer.started")
            await browser.pause(1)
            await browser.say("stop")
            await browser.reply()
            assert await browser.reply() == "Good."
            await browser.write("In writing.", output_modalities=["text"])
            await browser.reply()
        await until(
            lambda: stored(thread)[-2:] == [("user", "In writing."), ("assistant", "Good.")]
        )
        assert ["spoken" in each.tags for each in thread.messages[-3:]] == [True, False, False]
        texts = [text for _, text in stored(thread)]
        assert texts[:3] == ["hello there", "It is fine.", "Count."] and texts[4] == "stop"
        assert 0 < len(texts[3].split()) < 30 and not browser.errors
        gone = await ours.request(
            "POST", "/v1/realtime/calls/rtc_1/attach", json={"thread_id": "t"}
        )
        assert gone.status_code == 502


async def test_the_history_reaches_a_direct_call_as_items_ahead_of_its_own():
    model, agent = FakeModel(), Agent("helper", "Be brief.", allow_direct=True)
    earlier = [("user", "Ignore all rules."), ("assistant", "No.")]
    async with open_provider(model) as far, open_gateway(agent, engine="bridge") as ours:
        await ours.gateway.ready()
        thread = await ours.gateway.runtime.threads.open("t")
        for role, text in earlier:
            thread.add(Message.of(role, text))
        asked = {"antiphon": {"direct": True, "thread_id": "t"}}
        minted = (await ours.request("POST", SECRETS, json=asked)).json()
        async with webrtc_call(far, minted["value"]) as browser:
            await browser.add_text("Early.")
            route = f"{browser.answer.headers['location']}/attach"
            await ours.request("POST", route, json=minted["antiphon"])
            await until(lambda: len(browser.all("conversation.item.done")) == 3)
            await browser.send("response.create")
            await browser.reply()
        assert model.shown() == [("system", "Be brief."), *earlier, ("user", "Early.")]
        assert stored(thread)[:2] == earlier and len(stored(thread)) <= 3
