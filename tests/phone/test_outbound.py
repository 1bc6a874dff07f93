"""Calls that we make, and our registration."""

import asyncio
import base64
import os
from contextlib import asynccontextmanager, closing

import pytest
from aiortp import RtpPacket
from aiosipua import SipDigestAuth, build_credentials, parse_auth
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from antiphon_gateway.network import bind_udp
from antiphon_pipeline.audio.pcm import Encoder, Encoding
from tests.support.bridged import stored
from tests.support.fake_speech import speech
from tests.support.phones.carriers import TOKEN, Twilio
from tests.support.phones.office import open_office, said
from tests.support.phones.sip import Socket, audio_port, description
from tests.support.servers import serving, until

CALLS, PUBLIC = "/api/v1/calls", "https://voice.example.test"
CHALLENGE = 'Digest realm="trunk", nonce="n1", qop="auth"'
PREFIXES = {"dial_prefixes": "+1 555, +4420"}


@asynccontextmanager
async def open_twilio():
    api, created = FastAPI(), []

    @api.post("/2010-04-01/Accounts/AC1/Calls.json")
    async def create(request: Request):
        assert (
            request.headers["authorization"]
            == f"Basic {base64.b64encode(f'AC1:{TOKEN}'.encode()).decode()}"
        )
        created.append(form := dict(await request.form()))
        is_valid = form["To"] != "+1555"
        return JSONResponse({"message": "Invalid 'To'."}, 201 if is_valid else 400)

    os.environ["TWILIO_ACCOUNT_SID"] = "AC1"
    async with serving(api) as url:
        settings = PREFIXES | {"twilio_api_url": url, "public_url": PUBLIC}
        async with open_office(settings=settings, phone_numbers=["+15550199"]) as client:
            yield client, created


@asynccontextmanager
async def open_trunk(**settings):
    trunk = await Socket().open()
    settings |= {"sip_trunk": f"account@127.0.0.1:{trunk.port}", "sip_trunk_password": "secret"}
    with closing(trunk.udp):
        async with open_office(settings=PREFIXES | settings) as client:
            yield client, trunk


async def dial(client, **asked):
    response = await client.request("POST", CALLS, json={"to": "+1 (555) 0100"} | asked)
    return await client.gateway.runtime.threads.open(
        response.raise_for_status().json()["sessionId"]
    )


async def challenged(trunk, method, status=401):
    """The request that comes with the right proof."""
    asks, proves = ("WWW_Authenticate", "Authorization")
    if status == 407:
        asks, proves = "Proxy_Authenticate", "Proxy-Authorization"
    trunk.reply(await trunk.next(method), status, **{asks: CHALLENGE})
    while not (proof := (request := await trunk.next(method)).get_header(proves)):
        pass
    given, account = parse_auth(proof).params, SipDigestAuth("account", "secret")
    wanted = build_credentials(
        account, parse_auth(CHALLENGE), method, request.uri, cnonce=given["cnonce"]
    )
    assert given == wanted.params
    return request


async def test_a_call_through_twilio():
    async with open_twilio() as (client, created):
        asked = {"greeting": "Good day.", "instructions": "Remind them.", "state": {"customer": 7}}
        thread = await dial(client, **asked)
        assert thread.state["call_status"] == "ringing"
        assert (created[0]["To"], created[0]["From"]) == ("+15550100", "+15550199")
        async with Twilio(client, public_url=PUBLIC, first_url=created[0]["Url"]) as phone:
            await said(thread, "Good day.")
            await phone.press("#")
            await said(thread, "Fine.")
        await phone.fetch(created[0]["StatusCallback"], CallStatus="completed")
        assert (await phone.fetch(created[0]["Url"]))[0].tag == "Hangup"
    assert client.far_end.shown()[0] == ("system", "Remind them.")
    assert (thread.state["customer"], thread.state["call_status"]) == (7, "answered")


async def test_a_call_that_twilio_refuses_or_nobody_answers():
    async with open_twilio() as (client, created):
        thread = await dial(client)
        twilio = Twilio(client, public_url=PUBLIC)
        await twilio.fetch(created[0]["StatusCallback"], CallStatus="no-answer")
        refusal = await client.request("POST", CALLS, json={"to": "+1555"})
        assert refusal.status_code == 502 and "Invalid 'To'" in refusal.text
        assert thread.state["call_status"] == "no-answer"
        assert not client.gateway.phone._phone_router._taken_until


async def test_only_the_operator_calls_and_only_the_configured_prefixes():
    async with open_twilio() as (client, created):
        for status, body in [
            (403, {"to": "+19005550100"}),
            (403, {"to": "15550100"}),
            (400, {"to": "+1555@elsewhere.test"}),
            (400, {"to": "+15550100", "from": "1>\r\nVia: x"}),
            (400, {"to": "+15550100", "via": "sip"}),
            (404, {"to": "+15550100", "agent": "nobody"}),
        ]:
            assert (await client.request("POST", CALLS, json=body)).status_code == status, body
        for credential, status in ((None, 401), (await client.mint(), 403)):
            refusal = await client.request("POST", CALLS, credential, json={"to": "+15550100"})
            assert refusal.status_code == status
        client.gateway.settings.dial_prefixes.clear()
        assert (await client.request("POST", CALLS, json={"to": "+15550100"})).status_code == 403
    assert not created


async def test_a_call_through_the_trunk():
    async with open_trunk() as (client, trunk):
        thread = await dial(client)
        invite = await challenged(trunk, "INVITE", 407)
        assert invite.uri == f"sip:+15550100@127.0.0.1:{trunk.port}"
        with bind_udp("127.0.0.1", 0) as rtp:
            early = RtpPacket(0, payload=Encoder(Encoding.PCMU).encode(speech("one two"))[:1400])
            for early.sequence_number in range(5):
                rtp.sendto(early.serialize(), gateway := ("127.0.0.1", audio_port(invite)))
            await asyncio.sleep(0.1)
            routes = {"Contact": "<sip:far@edge>", "Record_Route": "<sip:two;lr>, <sip:one;lr>"}
            trunk.reply(invite, 200, description(rtp.getsockname()[1], "8"), **routes)
            ack = await trunk.next("ACK")
            await said(thread, "Hello there.")
            assert rtp.recv(2000)[1] & 0x7F == 8
            rtp.sendto(RtpPacket(101, 0, 9, payload=b"\x0b\x8a\x00\xa0").serialize(), gateway)
            await said(thread, "Fine.")
            assert [text for role, text in stored(thread) if role == "user"] == ["(keypad) #"]
            assert (ack.uri, ack.get_header("Route")) == ("sip:far@edge", "<sip:one;lr>")
            trunk.call_id, trunk.to_tag = invite.call_id, invite.from_addr.tag
            assert (await trunk.request("BYE")).status_code == 200
    assert thread.state["call_status"] == "answered"


@pytest.mark.parametrize(("status", "outcome"), [(486, "busy"), (404, "failed")])
async def test_a_call_that_the_trunk_refuses(status, outcome):
    async with open_trunk() as (client, trunk):
        thread = await dial(client)
        trunk.reply(await trunk.next("INVITE"), status)
        await trunk.next("ACK")
        await until(lambda: thread.state["call_status"] == outcome)
    assert not stored(thread)


async def test_we_register_renew_and_sign_off():
    async def sign_off():
        while (last := await trunk.next("REGISTER")).get_header("Expires") != "0":
            pass
        trunk.reply(last, 200)

    async with open_trunk(sip_register=True) as (_, trunk):
        trunk.reply(await challenged(trunk, "REGISTER"), 423, Min_Expires="600")
        first = await challenged(trunk, "REGISTER")
        trunk.reply(first, 200, Contact=f"{first.get_header('Contact')};expires=1")
        renewal = await challenged(trunk, "REGISTER")
        trunk.reply(renewal, 200)
        signing_off = asyncio.create_task(sign_off())
    await signing_off
    assert (first.get_header("Expires"), first.to_addr.uri.user) == ("600", "account")
    assert renewal.call_id == first.call_id and renewal.cseq.seq > first.cseq.seq
