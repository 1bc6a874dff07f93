import asyncio
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from antiphon_gateway.cli import cli
from antiphon_gateway.keys import SCOPES
from antiphon_gateway.rates import PerMinute
from tests.support.servers import KEY, open_gateway

MINT = "/v1/realtime/client_secrets"
ROUTES = {
    "secrets": [f"POST {MINT}"],
    "calls": [
        "POST /v1/realtime/calls",
        "POST /v1/realtime/calls/x/hangup",
        "POST /v1/realtime/calls/x/attach",
        "GET /v1/realtime/ice_servers",
        "POST /phone/asterisk",
    ],
    "dial": ["POST /api/v1/calls"],
    "audio": ["POST /v1/audio/speech", "POST /v1/audio/transcriptions"],
    "tasks": ["POST /api/v1/tasks"],
    "history": ["GET /api/v1/calls", "GET /api/v1/calls/x/recording", "DELETE /api/v1/threads/x"],
    "consultations": ["GET /api/v1/consultations", "POST /api/v1/consultations/x/cancel"],
    "knowledge": ["POST /api/v1/knowledge/x/feedback"],
    "metrics": ["GET /metrics"],
}


async def keys(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, cli, ["keys", *arguments])


async def create(name, *scopes):
    return (await keys("create", name, *scopes)).stdout.strip()


async def test_a_key_opens_its_scopes_and_no_others():
    assert {*ROUTES, "all"} == {*SCOPES}
    async with open_gateway() as client:
        for scope in SCOPES:
            key = await create(scope, scope)
            for needed, routes in ROUTES.items():
                for route in routes:
                    response = await client.request(*route.split(), key)
                    assert response.status_code != 401
                    is_refused = f"lacks the scope '{needed}'" in response.text
                    assert is_refused == (scope not in (needed, "all")), (scope, route)
            assert bool(await client.refusal(key)) == (scope not in ("calls", "all"))
            assert (await client.request("GET", "/v1/models", key)).is_success
            if scope != "all":
                assert (await client.request("POST", "/mcp", key)).status_code == 403


@pytest.mark.usefixtures("on_each_database")
async def test_revoking_a_key_ends_it_and_its_secrets_at_once():
    key = await create("Zoë's site", "Secrets,", "metrics")
    async with open_gateway() as client:
        secret = (await client.request("POST", MINT, key)).json()["value"]
        assert not await client.refusal(secret)
        assert (await client.request("GET", "/metrics", secret)).status_code == 403
        assert re.fullmatch(r"Zoë's site  [\d-]+  secrets metrics\n", (await keys("list")).stdout)
        assert (await keys("revoke", "Zoë's site")).exit_code == 0
        await create("Zoë's site", "all")
        assert (await client.request("POST", MINT, key)).status_code == 401
        assert b"revoked" in (await client.refusal(secret)).body


async def test_only_a_digest_is_stored():
    key = await create("site", "all")
    assert len(key) > 48 and key[3:].encode() not in Path(".antiphon/antiphon.db").read_bytes()


async def test_mistakes_are_explained():
    await create("site", "all")
    for arguments, words in [
        (("create", "site", "all"), "already"),
        (("create", "other", "secret"), "Did you mean 'secrets'?"),
        (("create", "other", ","), "needs a scope"),
        (("create", " ", "all"), "1 to 64"),
        (("revoke", "sight"), "Did you mean 'site'?"),
        (("list", "--database-url", "mysql://x"), "sqlite:// or postgresql://"),
    ]:
        result = await keys(*arguments)
        assert result.exit_code == 1 and words in result.output


async def test_each_key_may_mint_only_so_fast():
    other = await create("other", "secrets")
    async with open_gateway(max_mints_per_minute=2) as client:
        answers = [await client.request("POST", MINT, key) for key in (KEY, KEY, KEY, other)]
    assert [each.status_code for each in answers] == [200, 200, 429, 200]
    assert "Retry-After" in answers[2].headers


async def test_a_guesser_is_stopped_and_locks_out_no_proper_key():
    async def status(key, address="192.0.2.1"):
        headers = {"X-Forwarded-For": address}
        return (await client.request("GET", "/v1/models", key, headers)).status_code

    long_key = await create("site", "all")
    async with open_gateway(max_failed_auths_per_minute=2, trusted_proxies="127.0.0.1") as client:
        assert [await status(guess) for guess in (None, "a", "b", "c")] == [401, 401, 401, 429]
        assert await status(KEY) == 429, "or the guesser would learn which guess was right"
        assert (await status(long_key), await status(KEY, "192.0.2.2")) == (200, 200)


@pytest.mark.virtual_time
async def test_an_allowance_comes_back():
    rates = PerMinute()
    assert [rates.take("a", 2) for _ in range(3)] == [True, True, False]
    await asyncio.sleep(29)
    assert rates.is_used_up("a") and not rates.is_used_up("b")
    await asyncio.sleep(2)
    assert [rates.take("a", 2) for _ in range(2)] == [True, False]
