"""Agents that a page may call with no key, and the limits on their visitors."""

import json
import time
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from websockets import InvalidStatus

from antiphon_agents import Agent, ConfigError, Public, load_agents
from tests.support.fake_model import FakeModel
from tests.support.servers import open_gateway, until

ROUTE, SHOP = "/v1/realtime/public_secrets", "https://shop.example"


def shop(**limits):
    return Agent("shop", model=FakeModel(), public=Public(SHOP, **limits))


async def ask(client, origin=SHOP, address=None, **body):
    headers = {name: v for name, v in {"Origin": origin, "X-Forwarded-For": address}.items() if v}
    return await client.request("POST", ROUTE, None, headers, json=body)


async def secret(client):
    return (await ask(client)).raise_for_status().json()["value"]


async def refusal(client, credential, query=""):
    with pytest.raises(InvalidStatus) as raised:
        await client.connect(credential, query)
    response = raised.value.response
    return response.status_code, json.loads(response.body)["error"]["code"]


async def all_ended(client):
    async def are_none_live():
        return not (await client.request("GET", "/api/v1/calls?status=live")).json()["data"]

    await until(are_none_live)


@pytest.mark.parametrize(
    ("written", "origin", "is_admitted"),
    [
        ("HTTPS://Shop.Example:443/", SHOP, True),
        ("shop.example", SHOP, True),
        ("a.example, shop.example", SHOP, True),
        ("bücher.example", "https://xn--bcher-kva.example", True),
        ("localhost:*", "http://localhost:5173", True),
        ("http://[::1]:80", "http://[::1]", True),
        ("*.shop.example", "https://www.shop.example", True),
        ("*", "null", True),
        ("*.shop.example", "https://evilshop.example", False),
        (SHOP, "https://shop.example.evil.example", False),
        (SHOP, "http://shop.example", False),
        (SHOP, "https://shop.example:8443", False),
        (SHOP, "null", False),
    ],
)
def test_origins_as_people_write_them(written, origin, is_admitted):
    assert Public(written).admits(origin) is is_admitted


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("true", "which sites"),
        ("{origins: [https://shop.example/help]}", "no path"),
        ("{origins: []}", "needs `origins`"),
        ("{origins: a.example, call_minutes: 0}", "call_minutes"),
    ],
)
def test_a_wrong_block_is_explained(block, words):
    Path("a.yaml").write_text(f"agents:\n  a:\n    public: {block}\n")
    with pytest.raises(ConfigError, match=f"a.yaml: agents.a.*{words}"):
        load_agents("a.yaml")


async def test_only_a_public_agent_and_only_from_its_sites():
    async with open_gateway(Agent("private", model=FakeModel()), shop()) as client:
        for origin in (None, "https://evil.example"):
            assert (await ask(client, origin)).json()["error"]["code"] == "origin_not_allowed"
        private, absent = [await ask(client, agent=name) for name in ("private", "absent")]
        assert (private.status_code, absent.status_code) == (404, 404)
        assert private.text.replace("private", "absent") == absent.text
        visitor = await secret(client)
        assert await refusal(client, visitor, "model=private") == (404, "model_not_found")
        assert (await refusal(client, visitor, "thread_id=theirs"))[0] == 403
        assert (await client.request("GET", "/api/v1/calls", visitor)).status_code == 403
        async with client.call(visitor) as caller:
            error = await caller.refused("session.update", session={"instructions": "Be rude."})
            assert "no instructions" in error["message"]
    async with open_gateway(Agent("shop", model=FakeModel())) as client:
        assert (await refusal(client, visitor))[0] == 401, "it is no longer public"


@pytest.mark.parametrize(
    ("trusted", "addresses", "statuses"),
    [
        (None, ["203.0.113.1", "203.0.113.2"], [200, 429]),
        ("127.0.0.0/8", ["203.0.113.1", "203.0.113.2", "203.0.113.1"], [200, 200, 429]),
        ("127.0.0.1", ["198.51.100.1, 203.0.113.1", "198.51.100.2, 203.0.113.1"], [200, 429]),
        ("127.0.0.1", ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"], [200, 429, 200]),
    ],
    ids=["no proxy", "a proxy", "a forged start", "IPv6"],
)
async def test_a_visitor_is_known_by_the_address_that_a_trusted_proxy_gives(
    trusted, addresses, statuses
):
    async with open_gateway(shop(calls_per_minute=1), trusted_proxies=trusted) as client:
        answers = [await ask(client, address=address) for address in addresses]
    assert [answer.status_code for answer in answers] == statuses
    assert answers[statuses.index(429)].headers["retry-after"] == "60"


async def test_one_secret_opens_no_more_calls_than_the_limits_allow():
    async with open_gateway(shop(calls_at_once=2, calls_per_minute=3)) as client:
        visitor = await secret(client)
        async with client.call(visitor), client.call(visitor), client.call():
            assert await refusal(client, visitor) == (429, "too_many_calls")
        await all_ended(client)
        async with client.call(visitor):
            assert await refusal(client, visitor) == (429, "rate_limit_exceeded")


async def test_calls_at_once_cannot_pass_the_days_minutes_which_a_restart_keeps(monkeypatch):
    async def minutes_of(caller):
        return round(
            ((await caller.next("session.created"))["session"]["expires_at"] - time.time()) / 60
        )

    noon = time.time() // 86_400 * 86_400 + 43_200
    monkeypatch.setattr(time, "time", lambda: noon)
    agent = shop(call_minutes=5, minutes_per_day=8, calls_at_once=9)
    async with open_gateway(agent) as client, AsyncExitStack() as calls:
        visitor = await secret(client)
        both = [await calls.enter_async_context(client.call(visitor)) for _ in range(2)]
        assert [await minutes_of(caller) for caller in both] == [5, 3]
        assert await refusal(client, visitor) == (429, "daily_limit_reached")
        noon += 120
    for later, minutes in ((0, 4), (86_400, 5)):
        noon += later
        async with open_gateway(agent) as client, client.call(await secret(client)) as caller:
            assert await minutes_of(caller) == minutes
