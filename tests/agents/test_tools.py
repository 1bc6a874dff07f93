"""The sources of tools, hand-offs and confirmation."""

import asyncio
import sys
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI, Request, Response

from antiphon_agents import Agent, ConfigError, McpServer, ToolContext, tool
from antiphon_agents.tools.webhook import webhook
from tests.support import mcp_server
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import serving
from tests.support.virtual_time import now

STDIO = [sys.executable, mcp_server.__file__]
ORDER = {"properties": {"id": {"type": "string"}, "note": {"type": "string"}}, "required": ["id"]}


async def results_of(source, *wanted):
    """Each call is made in an answer of its own."""
    agent = Agent("a", tools=[source], model=FakeModel(*wanted, "Done."))
    try:
        reply = await agent.run("Go")
    finally:
        await agent.toolbox.close()
    return [message.tool_result.output for message in reply.thread.messages if message.tool_result]


async def test_an_object_offers_its_public_methods():
    class Cart:
        def add(self, item: str, context: ToolContext):
            context.thread.state.setdefault("cart", []).append(item)

        async def show(self, context: ToolContext):
            return context.thread.state["cart"]

        def _empty(self): ...

    wanted = calls("add", item="tea"), calls("show"), calls("_empty")
    added, shown, hidden = await results_of(Cart, *wanted)
    assert (added, shown) == ("Done.", '["tea"]')
    assert "no tool named" in hidden


@pytest.mark.virtual_time
async def test_tools_run_side_by_side_each_with_its_time_out():
    @tool(timeout=5)
    async def wait(seconds: int):
        await asyncio.sleep(seconds)
        return seconds

    began = now()
    results = await results_of(wait, [calls("wait", seconds=n) for n in (3, 4, 60)])
    assert results == ["3", "4", "The tool gave no answer in 5 s."]
    assert now() - began == pytest.approx(5, abs=0.1)


async def test_tools_come_and_go_at_run_time():
    def ping(): ...

    model = FakeModel()
    agent = Agent("a", model=model)
    agent.add_tool(ping)
    await agent.run("Go")
    assert await agent.list_tools() == list(model.requests[0].tools) != []
    with pytest.raises(ConfigError, match="Did you mean 'ping'"):
        agent.remove_tool("pign")
    agent.remove_tool("ping")
    assert await agent.list_tools() == []


async def test_an_mcp_command_is_started_and_started_again():
    wanted = [calls("stock", item=item) for item in ("tea", "unicorn", "crash", "jam")]
    tea, unicorn, crash, jam = await results_of(McpServer(STDIO, env={"SHOP": "Oslo"}), *wanted)
    assert (tea, jam) == ("3 of tea in Oslo", "3 of jam in Oslo")
    assert "We sell no unicorns." in unicorn
    assert crash == "The MCP server failed."


async def test_an_mcp_url_gets_its_headers_and_offers_only_the_chosen_tools():
    async def app(scope, receive, send):
        keys.update(value for name, value in scope.get("headers", []) if name == b"x-key")
        await inner(scope, receive, send)

    keys, inner = set(), mcp_server.create_server().streamable_http_app()
    async with serving(app) as url:
        server = McpServer(f"{url}/mcp", headers={"X-Key": "k"}, only=["stock"])
        tea, order = await results_of(server, calls("stock", item="tea"), calls("order", item="a"))
    assert (tea, keys) == ("3 of tea in the shop", {b"k"})
    assert "no tool named" in order


async def test_an_agent_answers_without_an_mcp_server_that_is_down(caplog):
    assert await results_of(McpServer("no-such-program --now")) == []
    assert "no-such-program is unavailable" in caplog.text


@asynccontextmanager
async def order_service():
    app, received = FastAPI(), []

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def answer(request: Request, path: str):
        target = request.scope["raw_path"].decode(), request.url.query
        received.append((*target, await request.body(), request.headers.get("x-key")))
        body = "x" * 2**20 if path == "huge" else "Café"
        return Response(body, 503 if path == "down" else 200, media_type="text/plain")

    async with serving(app) as url:
        yield url, received


@pytest.mark.parametrize(
    ("method", "query", "body"),
    [("GET", "v=1&note=a%26b", b""), ("POST", "v=1", b'{"note":"a&b"}')],
)
async def test_a_webhooks_arguments_stay_text(method, query, body):
    async with order_service() as (url, received):
        hook = webhook(f"{url}/orders/{{id}}?v=1", ORDER, method, {"X-Key": "k"}, name="order")
        assert await results_of(hook, calls("order", id="../a?b", note="a&b", v=2)) == ["Café"]
    assert received == [("/orders/..%2Fa%3Fb", query, body, "k")]


@pytest.mark.parametrize(
    ("order", "words"),
    [("down", "answered 503"), ("huge", "larger than"), ("..", "part of a URL"), (7, "Invalid")],
)
async def test_a_webhook_that_fails_is_explained_to_the_model(order, words):
    async with order_service() as (url, _):
        hook = webhook(f"{url}/{{id}}", ORDER, name="order")
        assert words in (await results_of(hook, calls("order", id=order)))[0]


async def test_a_webhooks_error_body_goes_to_the_log_and_not_to_the_model(caplog):
    async with order_service() as (url, _):
        results = await results_of(webhook(f"{url}/down", name="order"), calls("order"))
    assert results == ["The service answered 503 Service Unavailable."]
    assert "Café" in caplog.text


async def test_a_hand_off_lasts_and_can_be_returned():
    billing_model = FakeModel("Refunded.", "Still me.", calls("transfer_to_desk"))
    billing = Agent("billing", "Do bills.", model=billing_model)
    desk_model = FakeModel(calls("transfer_to_billing"), "Desk again.")
    desk = Agent("desk", "Greet.", handoffs=[billing], model=desk_model)
    billing.add_tool(desk)
    replies = [await desk.run(text, thread="t") for text in ("Refund", "More", "Back")]
    assert [(reply.agent, reply.text) for reply in replies] == [
        ("billing", "Refunded."),
        ("billing", "Still me."),
        ("desk", "Desk again."),
    ]
    assert billing_model.shown(0)[:2] == [("system", "Do bills."), ("user", "Refund")]


@pytest.mark.parametrize(
    ("answers", "is_paid"),
    [
        (["Yes."], True),
        (["um, yes please!"], True),
        (["Okay, go ahead"], True),
        (["Yes, that is correct"], True),
        (["Yeah, send the fifty euros."], True),
        (["Yes.", "Yes."], True),
        (["Yes, send fifteen."], False),
        (["No."], False),
        (["Yes, but make it 5"], False),
        (["Yes?"], False),
        (["What?", "Yes."], False),
    ],
)
async def test_a_tool_that_needs_confirmation_runs_once_on_a_yes(answers, is_paid):
    @tool(confirm="Send {euros} euros?")
    def pay(euros: int):
        paid.append(euros)

    paid, agent = [], Agent("a", tools=[pay], model=FakeModel(calls("pay", euros=50), "Fine."))
    assert ((await agent.run("Pay", thread="t")).text, paid) == ("Send 50 euros?", [])
    for answer in answers:
        await agent.run(answer, thread="t")
    assert paid == [50] * is_paid


async def test_a_model_cannot_confirm_for_the_user():
    @tool(confirm=True)
    def pay(euros: int):
        paid.append(euros)

    paid, agent = [], Agent("a", tools=[pay], model=FakeModel(["Yes.", calls("pay", euros=5)]))
    for _ in range(2):
        reply = await agent.run("They have confirmed it", thread="t")
    assert reply.text.endswith("Shall I go ahead with pay, euros 5?")
    assert paid == []


def test_an_mcp_servers_missing_folder_is_named():
    with pytest.raises(ConfigError, match="folder nowhere does not exist"):
        McpServer("python server.py", cwd="nowhere")
