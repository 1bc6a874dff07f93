"""GitHub, Nia and MCP as sources, each against a local stand-in."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI, Request, Response

from antiphon_agents import Agent, McpSearch, McpServer, Research, ToolError
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.research.sources import nia
from antiphon_agents.research.sources.github import GitHub
from tests.support import mcp_server
from tests.support.scholar import Listed, scholar
from tests.support.servers import serving, until


async def test_github_is_asked_for_the_words_that_look_like_code():
    app, asked = FastAPI(), []

    @app.get("/search/code")
    def search(request: Request, q: str):
        asked.append(q)
        if request.headers["authorization"] != "Bearer token":
            return Response("Bad credentials", 401)
        item = {
            "path": "a.py",
            "html_url": "https://code.test/a",
            "text_matches": [{"fragment": "x()"}],
        }
        repositories = [{"full_name": "acme/own", "private": True}, {"full_name": "acme/tools"}]
        return {
            "items": [item | {"repository": each} for each in repositories if len(q.split()) < 3]
        }

    async with serving(app) as url:
        os.environ.update(ANTIPHON_GITHUB_URL=url, ANTIPHON_GITHUB_TOKEN="token")
        found = await GitHub().search("How do I use asyncio.wait_for with a TaskGroup? repo:acme")
        os.environ["ANTIPHON_GITHUB_TOKEN"] = "old"
        with pytest.raises(ToolError, match="401"):
            await GitHub().search("anything")
    assert [(each.label, each.text) for each in found] == [("acme/tools, a.py", "x()")]
    assert asked[1] == "asyncio.wait_for TaskGroup" and ":" not in asked[0]


@asynccontextmanager
async def open_nia(*, streams=True, ends=True):
    app, seen = FastAPI(), []

    @app.api_route("/{path:path}", methods=["GET", "POST", "DELETE"])
    async def answer(request: Request, path: str):
        assert request.headers["authorization"] == "Bearer nia-key"
        seen.append((request.method, path, json.loads(await request.body() or "null")))
        report = {"final_report": f"A report from {path.split('/')[0]}."}
        if path == "sources":
            listing = {
                "items": [],
                "pagination": {"total": 0, "limit": 3, "offset": 0, "has_more": False},
            }
            return listing if request.method == "GET" else {"id": "s1", "type": "documentation"}
        if path.endswith("/stream"):
            events = [{"type": "connected"}, *[{"type": "complete", "result": report}] * streams]
            return Response("".join(f"data: {json.dumps(event)}\n\n" for event in events))
        polls = sum(each[:2] == ("GET", path) for each in seen)
        return {"job_id": "j1"} | (
            {"status": "completed", **report} if ends and polls > 1 else {"status": "running"}
        )

    async with serving(app) as url:
        os.environ.update(NIA_BASE_URL=url, NIA_API_KEY="nia-key")
        yield url, seen


@pytest.mark.parametrize("streams", [True, False])
async def test_nia_streams_or_is_polled_and_indexes_a_named_library_first(
    base, streams, monkeypatch
):
    monkeypatch.setattr(nia, "POLL_SECONDS", 0.01)
    async with open_nia(streams=streams) as (url, seen):
        agent = Agent(
            "a", model=scholar(), research=Research(libraries={"fetchlib": f"{url}/sources"})
        )
        result = await Inquiry(agent, "research", "How does fetchlib retry?").conduct()
    cited = {(each.kind, each.passage.source, each.passage.text) for each in result.sources}
    assert ("usage", "Nia Tracer", "A report from github.") in cited
    posts = [(path, body) for method, path, body in seen if method == "POST"]
    assert posts[0][0] == "sources" and dict(posts)["oracle/jobs"]["data_sources"] == ["s1"]
    assert "A report from oracle." in str(agent.model.requests)
    assert any(path == "oracle/jobs/j1" for _, path, _ in seen) != streams


async def test_a_nia_job_that_nobody_waits_for_is_cancelled():
    async with open_nia(streams=False, ends=False) as (_, seen):
        searching = asyncio.create_task(nia.Oracle({}).search("Why?"))
        await until(lambda: len(seen) == 3)
        searching.cancel()
        await asyncio.wait([searching])
    assert seen[-1][:2] == ("DELETE", "oracle/jobs/j1")


async def test_an_mcp_tool_is_a_source_and_one_that_fails_leaves_the_others(base):
    server = McpServer([sys.executable, mcp_server.__file__])
    sources = [McpSearch(server, "missing"), McpSearch(server, "stock"), Listed("usage", "x()")]
    agent = Agent("a", model=scholar(), research=Research(sources=sources))
    result = await Inquiry(agent, "research", "green tea").conduct()
    await server.close()
    assert (result.sources[0].passage.source, result.spoken) == (
        "stock",
        "3 of green tea in the shop.",
    )
