"""Consultations on a real database and queue."""

import asyncio
import os
import sqlite3
import sys
from collections import Counter
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

from antiphon_agents import Agent, Member, Symposium
from tests.support.fake_model import FakeModel
from tests.support.panel import member, name_in, panel, phase_of, report
from tests.support.provider import as_event_stream, chat_text
from tests.support.scholar import PUZZLE, verdict
from tests.support.servers import Client, open_gateway, serving, until

ROUTE = "/api/v1/consultations"
FOREVER = 10**6


async def start(client, **fields):
    response = await client.request("POST", ROUTE, json={"question": "How much?"} | fields)
    assert response.status_code == 202, response.text
    return response.json()["id"]


async def read(client, key):
    return (await client.request("GET", f"{ROUTE}/{key}")).json()


async def ended(client, key):
    async def has_ended():
        return (await read(client, key))["status"] not in ("queued", "running")

    await until(has_ended)
    return await read(client, key)


def agent_with(*members):
    members = members or [member("ash_1", seconds=0), member("birch", 6, seconds=0)]
    return Agent("helper", model=FakeModel(), symposium=panel(*members))


async def test_start_read_list_and_delete_with_the_thread():
    async with open_gateway(agent_with()) as client:
        first, second = await start(client, sessionId="t"), await start(client, question="\0<b>")
        done, _ = await ended(client, first), await ended(client, second)
        assert (done["status"], done["sessionId"]) == ("completed", "t")
        assert done["result"]["initialWriteups"]["ash_1"] == "The answer of ash_1.\nAnswer: 5"
        assert [each["name"] for each in done["phases"]] == ["answer", "review", "revise", "report"]
        assert done["phases"][1]["contributions"][1]["usage"]["inputTokens"] == 10
        page = (await client.request("GET", f"{ROUTE}?limit=1")).json()
        rest = (await client.request("GET", f"{ROUTE}?after={page['next']}")).json()
        assert [each["id"] for each in page["data"] + rest["data"]] == [second, first]
        own = await client.request("GET", f"{ROUTE}?sessionId=t&status=completed")
        assert [each["id"] for each in own.json()["data"]] == [first]
        assert "birch concluded: 6" in (await client.request("GET", "/api/v1/threads/t")).text
        await client.request("DELETE", "/api/v1/threads/t")
        assert (await read(client, first))["error"]["code"] == "consultation_not_found"
    with closing(sqlite3.connect(".antiphon/antiphon.db")) as database:
        assert "antiphon_consultations" in (dump := "\n".join(database.iterdump()))
    assert dump.count("How much?") == 0


async def test_caps_and_cancelling():
    stuck = member("ash", seconds=FOREVER)
    async with open_gateway(agent_with(stuck), consultations=2) as client:

        async def statuses():
            await asyncio.sleep(1.5)  # for any that would wrongly start
            return [(await read(client, key))["status"] for key in keys]

        keys = [await start(client, sessionId=caller) for caller in "aaab"]
        assert keys == sorted(keys)
        refused = await client.request("POST", ROUTE, json={"question": "?", "sessionId": "a"})
        assert (refused.status_code, refused.json()["error"]["code"]) == (
            429,
            "rate_limit_exceeded",
        )
        await until(lambda: stuck.model.open_streams == 2)
        keys.append(await start(client, sessionId="c"))
        assert await statuses() == ["running", "queued", "queued", "running", "queued"]
        for key in keys[2::-1]:
            cancelled = await client.request("POST", f"{ROUTE}/{key}/cancel")
            assert cancelled.json()["status"] == "cancelled"
        await until(lambda: len(stuck.model.requests) == 3)
        assert await statuses() == [*["cancelled"] * 3, "running", "running"]
        assert stuck.model.open_streams == 2


async def test_bad_requests():
    async with open_gateway(agent_with(), Agent("plain", model=FakeModel())) as client:
        secret = await client.mint()
        for credential, body, status, words in [
            (None, {}, 401, "No credential"),
            (secret, {}, 403, "opens calls"),
            ("test-key", {}, 400, "'question'"),
            ("test-key", {"question": " "}, 400, "empty"),
            ("test-key", {"question": "x" * 100_001}, 400, "100,000"),
            ("test-key", {"question": "?", "sessionId": ""}, 400, "thread's id"),
            ("test-key", {"question": "?", "agent": "plain"}, 404, "Choose from: helper"),
        ]:
            response = await client.request("POST", ROUTE, credential, json=body)
            assert response.status_code == status and words in response.json()["error"]["message"]
        assert (await client.request("GET", ROUTE)).json() == {"data": [], "next": None}


PROGRAM = """
import asyncio, sys
from antiphon_agents import Agent, Member, Symposium
from tests.support.servers import open_gateway

async def main():
    agent = Agent("helper", symposium=Symposium("s", [Member("ash"), Member("birch")], quorum=2))
    async with open_gateway(agent, llm="compatible:m", llm_base_url=sys.argv[1]) as client:
        print(client.url, flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


@asynccontextmanager
async def gateway_process(model_url):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", PROGRAM, f"{model_url}/v1"),
        env={"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        yield process, Client((await process.stdout.readline()).decode().strip())
    finally:
        process.stdin.close()
        async with asyncio.timeout(30):
            await process.wait()


@pytest.mark.parametrize("is_killed", [True, False], ids=["kill -9", "a clean stop"])
async def test_a_restart_repeats_no_finished_call_and_the_answer_opens_the_next_call(is_killed):
    asked, models = Counter(), FastAPI()

    @models.post("/v1/chat/completions")
    async def answer(request: Request):
        system, user = [message["content"] for message in (await request.json())["messages"]]
        asked[step := (name_in(system), phase_of(user))] += 1
        if step == ("birch", "review") and asked[step] == 1:
            await asyncio.Event().wait()
        text = report() if step[1] == "report" else f"The {step[1]} of {step[0]}."
        return StreamingResponse(as_event_stream(chat_text(text)), media_type="text/event-stream")

    def kept_calls():
        query = "SELECT count(*) FROM antiphon_consultation_journal WHERE key LIKE 'call:%'"
        with closing(sqlite3.connect(".antiphon/antiphon.db")) as database:
            return database.execute(query).fetchone()[0]

    async with serving(models) as url:
        async with gateway_process(url) as (process, client):
            async with client.call(query="thread_id=t") as caller:
                await caller.write("Think hard about this. Where is it?")
                await caller.next("response.done")
            await until(lambda: kept_calls() == 3 and asked["birch", "review"])
            if is_killed:
                process.kill()
        async with gateway_process(url) as (_, client), client.call(query="thread_id=t") as caller:
            assert (await caller.reply()).endswith("It is five. All checked it.")
    assert asked.pop(("birch", "review")) == 2
    assert list(asked.values()) == [1] * 6 and kept_calls() == 0


async def test_a_lesson_survives_kill_9_after_its_answer():
    checks, models = [], FastAPI()

    @models.post("/v1/chat/completions")
    async def answer(request: Request):
        system, user = [message["content"] for message in (await request.json())["messages"]]
        if "You check an answer" in system:
            checks.append(user)
            await asyncio.sleep(FOREVER if len(checks) == 1 else 0)
            text = verdict()
        else:
            text = {"answer": "Answer: 10", "report": report()}.get(phase_of(user), "Answer: 5")
        return StreamingResponse(as_event_stream(chat_text(text)), media_type="text/event-stream")

    async def entry_id():
        return (await read(client, key))["entryId"]

    async with serving(models) as url:
        async with gateway_process(url) as (process, client):
            key = await start(client, sessionId="t", question=PUZZLE)
            await until(lambda: checks)
            assert (await read(client, key))["status"] == "completed"
            process.kill()
        async with gateway_process(url) as (_, client):
            await until(entry_id)
            [entry] = (await client.get("/api/v1/knowledge"))["data"]
    assert (entry["question"], entry["sessionId"], len(checks)) == (PUZZLE, "t", 2)


async def test_a_member_without_its_key_stops_the_start(caplog):
    agent = Agent("a", model=FakeModel(), symposium=Symposium("s", [Member("m", model="groq:x")]))
    async with open_gateway(agent) as client:
        assert (await client.request("GET", ROUTE)).status_code == 503
    assert "groq:x needs GROQ_API_KEY" in caplog.text
