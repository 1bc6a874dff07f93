"""Credentials, and what each one reaches."""

import asyncio
import json
import time
from pathlib import Path

import pytest
from websockets import InvalidStatus

from antiphon_agents import Agent, ToolContext
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import KEY, FakeSpeechGateway, open_gateway

MINT = "/v1/realtime/client_secrets"
TEXT = {"output_modalities": ["text"]}


async def refusal(client, credential, query=""):
    with pytest.raises(InvalidStatus) as raised:
        await client.connect(credential, query)
    response = raised.value.response
    return response.status_code, json.loads(response.body)["error"]["message"]


@pytest.mark.parametrize("credential", [None, "wrong", "ek_0123"])
async def test_only_health_checks_and_the_page_are_open(credential):
    async with open_gateway() as client:
        await client.gateway.ready()
        for path in ("/healthz", "/readyz", "/", "/static/antiphon.js"):
            assert (await client.request("GET", path, credential)).status_code == 200
        for path in (MINT, "/v1/realtime/calls"):
            response = await client.request("POST", path, credential)
            assert (response.status_code, response.json()["error"]["code"]) == (
                401,
                "invalid_api_key",
            )
        assert (await refusal(client, credential))[0] == 401
        assert (await client.request("GET", "/openapi.json", credential)).status_code == 404


async def test_a_secret_opens_calls_to_its_own_agent_and_thread_and_nothing_else():
    agents = [Agent(name, "Hidden words.", model=FakeModel()) for name in ("sales", "support")]
    async with open_gateway(*agents) as client:
        secret = await client.mint(session={"model": "support"}, antiphon={"thread_id": "mine"})
        async with client.call(secret, "model=gpt-realtime") as caller:
            session = (await caller.next("session.created"))["session"]
        assert (await client.request("POST", MINT, secret)).status_code == 403
        assert (await refusal(client, secret, "model=sales"))[0] == 404
        assert (await refusal(client, secret, "thread_id=theirs"))[0] == 403
        assert (await refusal(client, await client.mint(), "thread_id=mine"))[0] == 403
        assert "sales, support" in (await refusal(client, KEY, "model=suport"))[1]
    assert (session["model"], session["antiphon"]["thread_id"]) == ("support", "mine")
    assert "Hidden" not in str(session)


@pytest.mark.parametrize(("seconds", "status"), [(9, 400), (10, 200), (7200, 200), (7201, 400)])
async def test_a_secrets_lifetime_has_bounds(seconds, status):
    async with open_gateway() as client:
        response = await client.request("POST", MINT, json={"expires_after": {"seconds": seconds}})
    assert response.status_code == status


async def test_an_expired_secret_is_told_so(monkeypatch):
    async with open_gateway() as client:
        secret = await client.mint(expires_after={"seconds": 10})
        later = time.time() + 11
        monkeypatch.setattr(time, "time", lambda: later)
        assert "expired" in (await refusal(client, secret))[1]


async def test_a_secret_and_its_thread_survive_a_restart():
    async def customer(context: ToolContext):
        return context.thread.state["customer"]

    model = FakeModel("Noted.", calls("customer"), "You are Ada.")
    agent = Agent("helper", model=model, tools=[customer])
    async with open_gateway(agent) as client:
        secret = await client.mint(antiphon={"thread_id": "t1", "state": {"customer": "c7"}})
        async with client.call(secret) as caller:
            await caller.write("I am Ada.", **TEXT)
            await caller.reply()
    async with open_gateway(agent) as client, client.call(secret) as caller:
        await caller.write("Who am I?", **TEXT)
        await caller.reply()
    assert [text for _, text in model.shown()] == [
        "I am Ada.",
        "Noted.",
        "Who am I?",
        "customer({})",
        "c7",
    ]
    assert secret.encode() not in Path(".antiphon/antiphon.db").read_bytes()


async def test_a_browser_sends_its_secret_as_a_subprotocol():
    def protocols(secret):
        return {"subprotocols": ["realtime", f"openai-insecure-api-key.{secret}"]}

    async with open_gateway() as client:
        async with client.call(None, **protocols(await client.mint())) as caller:
            await caller.next("session.created")
            assert caller.socket.subprotocol == "realtime"
        async with client.call(None, **protocols("ek_wrong")) as caller:
            assert (await caller.next("error", muted=True))["error"]["code"] == "invalid_api_key"


async def test_other_origins_may_call():
    origin = {"Origin": "https://shop.example"}
    asks = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    async with open_gateway() as client:
        preflight = await client.request("OPTIONS", "/v1/realtime/calls", None, origin | asks)
        refused = await client.request("POST", "/v1/realtime/calls", None, origin)
    assert preflight.headers["access-control-allow-headers"] == "authorization"
    assert refused.headers["access-control-allow-origin"] == "*"


async def test_a_generated_key_is_private_and_kept():
    async with open_gateway(api_key=None) as first, open_gateway(api_key=None) as second:
        assert first.gateway.api_key == second.gateway.api_key
    assert Path(".antiphon/api_key").stat().st_mode & 0o777 == 0o600


async def test_the_gateway_is_alive_but_not_ready_while_models_load():
    loaded = asyncio.Event()

    class Slow(FakeSpeechGateway):
        async def _load_speech(self):
            await loaded.wait()
            return await super()._load_speech()

    async with open_gateway(kind=Slow) as client:
        assert (await client.request("GET", "/healthz")).status_code == 200
        assert (await client.request("GET", "/readyz")).status_code == 503
        loaded.set()
        await client.gateway.ready()
        assert (await client.request("GET", "/readyz")).status_code == 200


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{oops", 400, "invalid_json"),
        (b'{"session": {"voice": "ash"}}', 400, "unknown_parameter"),
        (b'{"session": {"model": "nobody"}}', 404, "model_not_found"),
        (b" " * (2**20 + 1), 413, "request_too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_request_for_a_secret_is_explained(body, status, code):
    async with open_gateway() as client:
        response = await client.request("POST", MINT, content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
