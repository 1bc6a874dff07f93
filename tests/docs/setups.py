"""What each page leaves to its reader, and what its examples should then have done.

A set-up runs up to its `yield` before a block, and from there after it.
"""

import asyncio
import base64
import os
import sys
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from fastapi import FastAPI, Request
from mcp.server import MCPServer

from antiphon_agents import Agent
from tests.support.fake_speech import silence, speech, together
from tests.support.files import PNG, wav
from tests.support.phones.carriers import Twilio, configure_carriers
from tests.support.phones.handset import CALLER
from tests.support.phones.office import greeted, said
from tests.support.provider_streams import Says
from tests.support.servers import KEY, Client, serving, until

from .providers import ANSWER

SETUPS = []
TOOLS_PY = '''
def order_status(order_id: str) -> str:
    """Look up where an order is."""
    return "Shipped."
'''
STOCK_SERVER_PY = """
import os
from mcp.server import MCPServer

server = MCPServer("stock")
server.tool("stock")(lambda: os.environ["STOCK_KEY"])
server.run()
"""


@dataclass(frozen=True)
class Setup:
    page: str
    words: str
    open: Callable = field(repr=False)

    def is_for(self, block):
        return block.page.name == self.page and self.words in block.text


def setup(page, words=""):
    """For the blocks of `page` that contain `words`."""

    def register(function):
        SETUPS.append(Setup(page, words, asynccontextmanager(function)))
        return function

    return register


def setups_for(block):
    return [each.open for each in SETUPS if each.is_for(block)]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@setup("agents.md", "tools.py")
async def tools_file(example):
    write("tools.py", TOOLS_PY)
    yield
    result = await example.call(example.agents["support"], "order_status", {"order_id": "42"})
    assert result.output == "Shipped."
    assert set(example.script.asked) == {"anthropic:claude-haiku-5-5"}


@setup("agents.md", "def setup")
async def subclass(example):
    yield
    assert (await example.agents["support"].run("Hello.")).thread.state == {"basket": []}


@setup("agents.md", "photo.jpg")
async def photo_and_voicemail(example):
    write("photo.jpg", PNG)
    write("voicemail.mp3", wav(speech("call me")))
    example.names["wav_bytes"] = wav(speech("it rattles"))
    yield
    assert example.names["text"] == "call me"


@setup("audio.md")
async def recorded_call(example):
    write("call.m4a", wav(speech("call me")))
    await example.serve()
    yield
    assert example.names["text"] == "call me" and Path("call.mp3").stat().st_size


@setup("bridge.md")
async def upstream(example):
    url = (await example.serve()).url.replace("http", "ws")
    os.environ["ANTIPHON_UPSTREAM_URL"] = f"{url}/v1/realtime"
    yield
    assert await example.gateway.refusal(example.names["direct"].value) is None


@setup("configuration.md", "create_app")
async def own_server(example):
    os.environ["ANTIPHON_API_KEY"] = KEY
    del os.environ["ANTIPHON_LLM_BASE_URL"]  # which would go with the example's `llm`
    os.environ["ANTIPHON_LLM"] = "groq:scripted"
    yield
    async with serving(example.names["app"]) as url, Client(url).call() as caller:
        await caller.write("Hello.")
        assert await caller.reply() == ANSWER
    assert example.script.asked[-1] == "openai:gpt-6-luna"


@setup("models.md", "thread.model")
async def model_of_a_thread(example):
    yield
    await example.agents["support"].run("Hello.", thread=example.names["thread"])
    assert example.script.asked[-1] == "deepseek:deepseek-flash"


@setup("monitoring.md", "Webhook")
async def posted_event(example):
    site, posted = FastAPI(), asyncio.Queue()

    @site.post("/")
    async def receive(request: Request):
        await request.body()
        posted.put_nowait(request)

    os.environ["ANTIPHON_WEBHOOK_SECRET"] = f"whsec_{base64.b64encode(bytes(32)).decode()}"
    gateway = await example.serve(webhook_url=await example.enter(serving(site)))
    async with gateway.call() as caller:
        await caller.next("session.created")
    example.names["request"] = await posted.get()
    yield
    assert example.names["event"]["type"] == "call.ended"


@setup("phone.md", "check_pin")
async def bank(example):
    async def verify(number, pin):
        return (number, pin) == (CALLER, "1234")

    example.names["bank"] = SimpleNamespace(verify=verify)
    yield
    configure_carriers()
    check_pin = example.names["check_pin"]
    example.expect_call("(keypad)", "check_pin", {})
    async with Twilio(
        await example.serve(Agent("desk", greeting="Hi.", tools=[check_pin]))
    ) as phone:
        thread = await greeted(phone)
        await phone.press("#")
        await said(thread, check_pin.holding_phrase)
        await phone.press("1234")
        await said(thread, ANSWER)
    assert [m.tool_result.output for m in thread.messages if m.tool_result] == ["Right."]


@setup("realtime.md", "realtime.connect")
async def spoken_call(example):
    """The gateway hangs up once it has answered, which ends the example's loop."""

    async def hang_up():
        await until(is_answered)
        [call] = (await gateway.get("/api/v1/calls"))["data"]
        await gateway.request("POST", f"/v1/realtime/calls/{call['id']}/hangup")

    async def is_answered():
        return ANSWER in (await gateway.request("GET", "/api/v1/threads/customer-7")).text

    gateway = await example.serve(Agent("support"))
    pcm = together(speech("hello there"), silence(2)).samples.tobytes()
    os.environ["ANTIPHON_API_KEY"] = KEY
    example.names["base64_pcm"] = base64.b64encode(pcm).decode()
    async with asyncio.TaskGroup() as group:
        group.create_task(hang_up())
        yield
    assert await gateway.history("customer-7") == [("user", "hello there"), ("assistant", ANSWER)]


@setup("realtime.md", "client_layer")
async def client_layer(example):
    yield
    async with example.gateway.call(example.names["secret"].value) as caller:
        assert "Be brief." in (await caller.update(instructions="Be brief."))["instructions"]


@setup("research.md")
async def documents_and_code(example):
    for folder in ("shop/docs", "billing", "shipping"):
        write(f"{folder}/README.md", "An order can be returned for 30 days.")
    os.chdir("shop")
    yield


@setup("symposium.md", "panel.invoke")
async def whole_panel(example):
    yield
    assert not example.names["result"].partial


@setup("symposium.md", "members:")
async def ollama_and_an_agent(example):
    example.replacements["http://localhost:11434"] = os.environ["OLLAMA_BASE_URL"]
    example.agents["support"] = Agent("support")
    yield
    assert "ollama:qwen3" in example.script.asked


@setup("tasks.md", "take_tasks")
async def task_for_a_worker(example):
    async def count_words():
        await until(is_registered)
        task = {"type": "word_count", "inputs": {"text": "one two"}}
        done = await gateway.request("POST", "/api/v1/tasks", json=task)
        assert done.json()["outputs"] == {"words": 2}

    async def is_registered():
        return "clerk" in (await gateway.request("GET", "/api/v1/agents")).text

    gateway, example.until = await example.serve(), count_words
    yield


@setup("terminal.md", "scenarios:")
async def order_desk(example):
    write("tools.py", TOOLS_PY)
    write(
        "antiphon.yaml", "agents: {desk: {greeting: Order desk., tools: [tools.py:order_status]}}"
    )
    write("sounds/stop.wav", wav(speech("Stop it.")))
    example.expect_call("order number", "order_status", {"order_id": "42"})
    example.script.answers["Shipped."] = Says("It is on its way. " * 20 + "It comes on Friday.")
    example.replacements["within_ms: 3000"] = "within_ms: 60000"  # for a busy machine
    yield


@setup("tools.md", "shop.cancel")
async def shop_that_cancels(example):
    async def cancel(customer, order_id):
        return f"Cancelled {order_id} of {customer}."

    example.names["shop"] = SimpleNamespace(cancel=cancel)
    yield
    agent = Agent("support", tools=[example.names["cancel_order"]])
    result = await example.call(agent, "cancel_order", {"order_id": "42"}, customer=7)
    assert result.output == "Cancelled 42 of 7."


@setup("tools.md", "shop.has_shipped")
async def shop_that_redirects(example):
    async def has_shipped(order_id):
        return order_id == "42"

    async def redirect(order_id, address):
        return f"{order_id} goes to {address}."

    example.names["shop"] = SimpleNamespace(has_shipped=has_shipped, redirect=redirect)
    yield
    agent = Agent("support", tools=[example.names["change_address"]])
    late, early = [
        await example.call(agent, "change_address", {"order_id": order_id, "address": "Oslo"})
        for order_id in ("42", "43")
    ]
    assert late.is_error and "already shipped" in late.output
    assert early.output == "43 goes to Oslo."


@setup("tools.md", "mcp:")
async def mcp_servers(example):
    write("stock_server.py", STOCK_SERVER_PY)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ |= {"STOCK_KEY": "stock-key", "TOOLS_KEY": "tools-key"}
    server = MCPServer("tools")
    for name in ("search", "order", "refund"):
        server.tool(name)(lambda: "Done.")
    url = await example.enter(serving(server.streamable_http_app()))
    example.replacements["https://tools.example.com"] = url
    yield
    agent = example.agents["support"]
    assert {tool.name for tool in await agent.list_tools()} == {"stock", "search", "order"}
    assert (await example.call(agent, "stock", {})).output == "stock-key"
    assert (await example.call(agent, "order", {})).output == "Done."


@setup("tools.md", "webhook:")
async def shop_with_an_api(example):
    site = FastAPI()

    @site.get("/orders/{order_id}")
    async def order(order_id: int, request: Request):
        return [order_id, request.headers["authorization"]]

    os.environ["SHOP_KEY"] = "shop-key"
    example.replacements["https://shop.example.com"] = await example.enter(serving(site))
    yield
    result = await example.call(example.agents["support"], "order_status", {"id": "42"})
    assert result.output == '[42,"Bearer shop-key"]'


@setup("web.md", "/voice-secret")
async def site_with_users(example):
    gateway, site = await example.serve(Agent("support")), FastAPI()
    example.names |= {"app": site, "User": object, "signed_in": lambda: SimpleNamespace(id=7)}
    yield
    async with serving(site) as url:
        secret = (await Client(url).request("POST", "/voice-secret", None)).json()["value"]
    async with gateway.call(secret) as caller:
        await caller.write("Hello.")
        await caller.reply()
    assert (await gateway.get("/api/v1/threads/user-7"))["state"] == {"user": 7}
