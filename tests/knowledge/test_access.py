"""Calls, routes, commands and the MCP server."""

import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from antiphon_agents import Agent
from antiphon_agents.consulting.telling import PHRASES
from antiphon_gateway.cli import cli
from tests.support.bridged import bridged_call
from tests.support.fake_model import calls
from tests.support.scholar import FACT, GUESS, QUESTION, RETYPED, scholar, shop, write_documents
from tests.support.servers import KEY, bearer, http_client, open_gateway, until

KNOWLEDGE, CONSULTATIONS = "/api/v1/knowledge", "/api/v1/consultations"
APP = "from tests.support.scholar import shop\nagent = shop()\n"
TOLD = f"{FACT} That is from kettles."


async def get(client, path):
    return (await client.request("GET", path)).raise_for_status().json()


async def learned(client):
    async def entries():
        return (await get(client, KNOWLEDGE))["data"]

    await until(entries)
    return (await entries())[0]


@pytest.mark.usefixtures("on_each_database")
async def test_one_caller_has_it_researched_and_the_next_is_answered_at_once():
    async with open_gateway(agent := shop()) as client:
        async with client.call() as first:
            await first.update(antiphon={"events": True})
            await first.write(f"Research this. {QUESTION}")
            assert await first.reply() == PHRASES["research_started"]
            assert await first.reply() == f"{PHRASES['research_news']} {TOLD}"
        entry = await learned(client)
        agent.model.requests.clear()
        async with client.call() as second:
            await second.write(RETYPED)
            assert await second.reply() == TOLD
            await second.write("That's right, thanks.")
            assert await second.reply() == PHRASES["rated"]
        recalled, researched = (await get(client, CONSULTATIONS))["data"]
        after = await get(client, f"{KNOWLEDGE}/{entry['id']}")
    assert not agent.model.requests and (recalled["recalled"], researched["recalled"]) == (
        True,
        False,
    )
    assert recalled["entryId"] == researched["entryId"] == entry["id"]
    assert (after["uses"], after["confidence"]) == (1, entry["confidence"])
    phases = [event["phase"] for event in first.all("antiphon.consultation.phase")]
    assert phases == ["decompose", "research", "synthesize"]


async def test_on_the_bridge_the_model_asks_for_research():
    script = calls("research", question=QUESTION), calls("research", question=RETYPED)
    async with bridged_call(*script, model=scholar(), documents=write_documents()) as (caller, _):
        await caller.write("Well?")
        await caller.reply()
        assert (await caller.reply()).endswith(TOLD)
        await learned(caller.client)
        await caller.write("And again?")
        assert (await caller.reply()).removeprefix("One moment, please. ") == TOLD


async def test_the_routes():
    async def post(path, **body):
        return await client.request("POST", path, json=body)

    async with open_gateway(
        shop(approve_knowledge=True), Agent("plain", model=scholar())
    ) as client:
        started = (await post(CONSULTATIONS, question=QUESTION, depth="quick")).json()
        path = f"{KNOWLEDGE}/{(entry := await learned(client))['id']}"
        result = (await get(client, f"{CONSULTATIONS}/{started['id']}"))["result"]
        assert (result["spoken"], len(result["findings"]), result["score"]["completeness"]) == (
            FACT,
            3,
            1,
        )
        assert (
            entry["status"] == "pending"
            and not (await client.request("GET", f"{KNOWLEDGE}/export")).text
        )
        assert (await post(f"{path}/approve")).json()["status"] == "active"
        again = (await post(CONSULTATIONS, question=RETYPED, sessionId="t")).json()
        assert (again["status"], again["result"]["spoken"]) == ("completed", FACT)
        flagged = (await post(f"{path}/feedback", verdict="incorrect", caller="c")).json()
        assert (flagged["confidence"], flagged["flagged"]) == (entry["confidence"], True)
        assert (await get(client, f"{KNOWLEDGE}?flagged=true"))["data"] == [flagged]
        rated = [(await post(f"{path}/feedback", verdict="partial")).json() for _ in "12"]
        assert [each["confidence"] for each in rated] == [
            pytest.approx(entry["confidence"] - 0.05)
        ] * 2
        for query, count in {
            "q=kettle": 1,
            "q=zebra": 0,
            "flagged=true": 0,
            "topic=Kettles": 1,
            "status=retired": 0,
            "agent=plain": 0,
        }.items():
            assert len((await get(client, f"{KNOWLEDGE}?{query}"))["data"]) == count, query
        training = await get(client, f"{KNOWLEDGE}/export?format=training")
        assert training == {
            "prompt": QUESTION,
            "chosen": FACT,
            "rejected": GUESS,
            "reasoning": f"kettles.md, Kettles > Cover: {FACT}",
        }
        assert len((await get(client, f"{KNOWLEDGE}/documents"))["data"]) == 2
        for status, response in [
            (401, await client.request("GET", KNOWLEDGE, None)),
            (403, await client.request("POST", "/mcp", await client.mint())),
            (404, await client.request("GET", f"{KNOWLEDGE}/%00")),
            (404, await post(CONSULTATIONS, question="Why?", kind="symposium")),
            (400, await post(f"{path}/feedback", verdict="great")),
            (200, await post(f"{path}/retire")),
            (400, await post(f"{path}/approve")),
            (200, await client.request("DELETE", path)),
            (404, await client.request("GET", path)),
        ]:
            assert response.status_code == status, response.text


@asynccontextmanager
async def over_http():
    async with (
        open_gateway(shop()) as gateway,
        http_client(bearer(KEY) | {"Host": "voice.example.test"}) as http,
        Client(streamable_http_client(f"{gateway.url}/mcp", http_client=http)) as client,
    ):
        yield client


def on_stdio():
    Path("app.py").write_text(APP)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    arguments = ["-m", "antiphon_gateway", "mcp", "app.py"]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment))


@pytest.mark.parametrize("connect", [over_http, on_stdio])
async def test_the_official_client_drives_all_four_mcp_tools(connect):
    async def note(step, total, message):
        progress.append(message)

    async def text_of(name, **arguments):
        return (await client.call_tool(name, arguments, progress_callback=note)).content[0].text

    progress = []
    async with connect() as client:
        names = [each.name for each in (await client.list_tools()).tools]
        plan = await text_of("symposium", issue=QUESTION, depth="quick")
        [entry] = json.loads(await text_of("symposium_knowledge", library="kettles"))["entries"]
        assert json.loads(await text_of("symposium_knowledge", query="guarantee"))["entries"]
        assert f"Recalled from {entry['id']}" in await text_of("symposium", issue=RETYPED)
        rated = json.loads(
            await text_of("symposium_feedback", entry_id=entry["id"], verdict="correct")
        )
        row = json.loads(await text_of("symposium_export", format="jsonl"))
        assert "no entry" in await text_of("symposium_feedback", entry_id="x", verdict="correct")
        assert "no symposium" in await text_of(
            "symposium", issue="Why is ice slippery?", panel=True
        )
    assert names == ["symposium", "symposium_knowledge", "symposium_export", "symposium_feedback"]
    assert plan.startswith(f"{FACT} [1]\n\n[1] kettles.md") and plan.endswith(
        f"Kept as {entry['id']}."
    )
    assert "Researching" in progress and rated["confidence"] > entry["confidence"]
    assert (row["library"], row["mistake"], row["correct"]) == ("kettles", GUESS, FACT)
    assert row["evidence"] == [{"source": "kettles.md, Kettles > Cover", "text": FACT}]


def test_the_commands():
    def run(*arguments):
        return CliRunner().invoke(cli, arguments)

    Path("bare.py").write_text(
        "from antiphon_agents import Agent\nfrom tests.support.scholar import scholar\n"
        "agent = Agent('bare', model=scholar(alone='<b>12</b>\\n# months'))\n"
    )
    Path(write_documents(), "bad.pdf").write_text("?")
    added = run("knowledge", "add", "docs", "--app", "bare.py")
    assert (
        added.stdout == "For bare: 1 skipped, 2 added.\n"
        and "bad.pdf: it is damaged" in added.stderr
    )
    assert "2 unchanged" in run("knowledge", "add", "docs", "--agent", "bare").stdout
    assert (
        run("knowledge", "add", "nowhere").stderr == "Error: There is no file or folder nowhere.\n"
    )
    Path("q.jsonl").write_text(json.dumps({"question": QUESTION, "answer": "31 months"}))
    table = run("eval", "q.jsonl", "bare.py", "--research").stdout
    assert "One model alone | 0 of 1" in table and "With research   | 1 of 1" in table
    entry_id = run("consult", QUESTION, "bare.py", "--research").stdout.split()[-1].rstrip(".")
    assert entry_id in run("knowledge", "search", "warranty", "--agent", "bare").stdout
    markdown = run("knowledge", "export", "--format", "markdown", "--agent", "bare").stdout
    assert markdown.startswith(f"## {QUESTION}") and "> \\<b\\>12\\</b\\>\n> \\# months" in markdown
    assert "active" in run("knowledge", "feedback", entry_id, "correct").stdout
    run("knowledge", "remove", "docs", "--agent", "bare")
    assert "source has changed" in run("knowledge", "list", "--agent", "bare").stdout


async def test_an_agent_gets_its_tools_for_documents_that_a_command_added(base):
    [_ async for _ in base.library.update("plain", str(Path(write_documents()).resolve()))]
    async with open_gateway(agent := Agent("plain", model=scholar())) as client:
        await client.gateway.ready()
    assert {"search_documents", "research"} <= agent.toolbox.keys()
