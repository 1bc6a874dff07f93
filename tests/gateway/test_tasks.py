"""The task and thread routes."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import pytest

from antiphon_agents import Agent, ConfigError, ModelError, ToolContext, take_tasks
from tests.support.fake_model import FakeModel, calls
from tests.support.files import PNG_URL
from tests.support.servers import KEY, bearer, http_client, open_gateway, until


def chat(message, session="s1", **fields):
    return {"type": "chat", "inputs": {"message": message, "sessionId": session}, **fields}


async def post(client, body):
    return await client.request("POST", "/api/v1/tasks", json=body)


async def get(client, path):
    return (await client.request("GET", f"/api/v1/{path}")).json()


def sse(response):
    return [json.loads(line[6:]) for line in response.text.split("\n") if line[:6] == "data: "]


async def test_a_chat_begun_over_http_continues_by_voice_with_a_tool_call():
    async def basket(context: ToolContext):
        return f"Tea for {context.thread.context['name']}"

    model = FakeModel("Hello, Ada.", calls("basket"), "You have tea.")
    async with open_gateway(
        Agent("other", model=FakeModel()), Agent("shop", tools=[basket], model=model)
    ) as client:
        body = chat("My name is Ada.", description="A greeting", agents=["shop"])
        outputs = (await post(client, body)).json()["outputs"]
        secret = await client.mint(session={"model": "shop"}, antiphon={"thread_id": "s1"})
        async with client.call(secret) as caller:
            await caller.say("Where is it?")
            assert await caller.reply() == "You have tea."
        history = (await get(client, "threads/s1"))["history"]
    state = outputs["conversationState"]
    assert (outputs["response"], state["context"]["name"]) == ("Hello, Ada.", "Ada")
    assert state["history"] == history[:2]
    assert [entry["content"] for entry in history[2:]] == [
        "Where is it?",
        "",
        "Tea for Ada",
        "You have tea.",
    ]
    assert model.shown()[0] == ("user", "My name is Ada.")


async def test_a_task_streams():
    def ping(): ...

    model = FakeModel(calls("ping"), "A\n\ndata: b", ModelError("Down."))
    async with open_gateway(Agent("a", tools=[ping], model=model)) as client:
        accept = {"Accept": "text/event-stream"}
        events = sse(await client.request("POST", "/api/v1/tasks", headers=accept, json=chat("Go")))
        failed = sse(await post(client, chat("Go", stream=True)))
    kinds = ["start", "tool_call", "tool_result", "text", "text", "text", "result"]
    assert [event["type"] for event in events] == kinds
    assert events[-1]["outputs"]["response"] == "A\n\ndata: b"
    assert failed[-1]["error"] == {"code": "model_failed", "message": "Down."}


async def test_a_client_that_leaves_a_stream_stops_the_model_and_loses_nothing():
    model = FakeModel(["So far", 9, "never"])
    async with open_gateway(Agent("a", model=model)) as client:
        async with (
            http_client(bearer(KEY)) as http,
            http.stream("POST", f"{client.url}/api/v1/tasks", json=chat("Go", stream=True)) as body,
        ):
            await anext(line async for line in body.aiter_lines() if "far" in line)
        await until(lambda: model.open_streams == 0)
        history = (await get(client, "threads/s1"))["history"]
    assert [entry["content"] for entry in history] == ["Go", "So far"]


async def test_a_task_is_routed_by_capability():
    model = FakeModel("Hallo")
    translator, adder = (
        Agent("translator", capabilities=["translate"], model=model),
        Agent("adder", model=FakeModel()),
    )
    adder.handles("add")(lambda task: {"sum": sum(task.inputs["numbers"])})
    async with open_gateway(translator, adder) as client:
        added = (await post(client, {"type": "add", "inputs": {"numbers": [1, 2]}})).json()
        body = {"type": "translate", "description": "To German", "inputs": {"text": "Hello"}}
        translated = (await post(client, body)).json()
        failed = await post(client, {"type": "add"})
        listed = (await get(client, "agents"))["data"]
    assert (added["agent"], added["status"], added["outputs"]) == ("adder", "completed", {"sum": 3})
    assert (translated["agent"], translated["outputs"]["response"]) == ("translator", "Hallo")
    assert model.shown() == [("user", 'Task: translate\nTo German\n{"text":"Hello"}')]
    assert (failed.status_code, failed.json()["error"]["code"]) == (500, "task_failed")
    assert [agent["capabilities"] for agent in listed] == [["translate"], ["add"]]


@pytest.mark.parametrize("kind", [SystemExit, asyncio.CancelledError, OSError])
async def test_a_handler_that_breaks_fails_its_task_and_tells_only_the_log_why(kind, caplog):
    agent = Agent("a", model=FakeModel())

    @agent.handles("work")
    async def work(task):
        raise kind("hunter2")

    async with open_gateway(agent) as client:
        failed, later = await post(client, {"type": "work"}), await post(client, chat("Hi"))
    assert (failed.json()["error"]["code"], later.status_code) == ("task_failed", 200)
    assert "hunter2" not in failed.text
    assert "hunter2" in caplog.text


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 400, "type"),
        ({"type": "chat"}, 400, "inputs.message"),
        (chat(["Hi"]), 400, "message"),
        (chat("Hi", session=""), 400, "1 to 256"),
        (chat("Hi", agent="a"), 400, "agent"),
        (chat("Hi", agents=["helpr"]), 404, "Did you mean 'helper'"),
        ({"type": "chta"}, 404, "Did you mean 'chat'"),
        ({"type": "chat", "inputs": {"audio": "notes.wav"}}, 400, "audio"),
        (chat("Hi", timeout=0.2), 504, "did not finish in 0.2 s"),
        (chat("x" * 2**25), 413, "25 MiB"),
    ],
    ids=lambda value: str(value)[:40],
)
async def test_a_bad_task_is_explained(body, status, words):
    async with open_gateway(Agent("helper", model=FakeModel([5, "Late."]))) as client:
        response = await post(client, body)
    assert response.status_code == status
    assert words in response.json()["error"]["message"]


async def test_every_route_needs_the_key_and_refuses_a_secret():
    routes = ["POST tasks", "GET agents", "GET threads", "GET threads/s1", "DELETE threads/s1"]
    async with open_gateway() as client:
        secret = await client.mint(antiphon={"thread_id": "s1"})
        for method, path in map(str.split, routes):
            for credential, status in ((None, 401), (secret, 403)):
                response = await client.request(method, f"/api/v1/{path}", credential)
                assert response.status_code == status, path
        with pytest.raises(ConfigError, match="refused"):
            await take_tasks(Agent("far"), client.url, secret)


@asynccontextmanager
async def connected(client, agent):
    async def is_listed():
        return agent.name in str(await get(client, "agents"))

    working = asyncio.create_task(take_tasks(agent, client.url, KEY))
    await until(is_listed)
    try:
        yield working
    finally:
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working


async def test_a_connected_agent_takes_tasks_until_it_disconnects():
    far, began = Agent("far", model=FakeModel("From afar.")), asyncio.Event()

    @far.handles("wait")
    async def wait(task):
        began.set()
        await asyncio.Event().wait()

    async with open_gateway() as client:
        async with connected(client, far):
            answer = (await post(client, chat("Hi", agents=["far"]))).json()
            waiting = asyncio.create_task(post(client, {"type": "wait"}))
            await began.wait()
        lost, later = await waiting, await post(client, {"type": "wait"})
    assert answer["outputs"]["response"] == "From afar."
    assert (lost.status_code, lost.json()["error"]["code"]) == (502, "agent_disconnected")
    assert later.json()["error"]["code"] == "no_capable_agent"


async def test_a_connected_agent_stops_work_that_has_timed_out():
    model = FakeModel([9, "Late."])
    async with open_gateway() as client, connected(client, Agent("far", model=model)):
        assert (await post(client, chat("Hi", agents=["far"], timeout=1))).status_code == 504
        await until(lambda: model.open_streams == 0)


async def test_a_connected_agent_cannot_take_the_name_of_the_gateways_own():
    async with open_gateway() as client:
        with pytest.raises(ConfigError, match="its own agent 'helper'"):
            await take_tasks(Agent("helper"), client.url, KEY)


async def test_threads_are_listed_in_pages_read_and_deleted():
    names = ["one", "a/b?c", "Zoë", "four", "five"]
    async with open_gateway() as client:
        for name in names:
            await post(client, {"type": "chat", "inputs": {"images": [PNG_URL], "sessionId": name}})
        first = await get(client, "threads?limit=3")
        await post(client, chat("Still here", "one"))
        second = await get(client, f"threads?limit=3&after={first['next']}")
        read = await get(client, "threads/a%2Fb%3Fc")
        deletions = [await client.request("DELETE", "/api/v1/threads/one") for _ in range(2)]
        gone, bad_page = await get(client, "threads/one"), await get(client, "threads?after=x")
        anew = (await post(client, chat("Hi", "one"))).json()["outputs"]["conversationState"]
    assert [row["id"] for row in first["data"] + second["data"]] == names[::-1]
    assert (second["next"], second["data"][-1]["messageCount"]) == (None, 4)
    assert read["history"][0]["media"] == [{"type": "image", "url": PNG_URL}]
    assert [response.status_code for response in deletions] == [200, 404]
    assert (gone["error"]["code"], bad_page["error"]["param"]) == ("thread_not_found", "after")
    assert len(anew["history"]) == 2
