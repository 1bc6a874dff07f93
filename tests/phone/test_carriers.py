"""Signatures, tokens and bad input from carriers and from Asterisk."""

import asyncio
import json
import os
import select
import socket
import struct

import pytest
import websockets
from fastapi import FastAPI
from twilio.request_validator import RequestValidator

from antiphon_agents import Agent
from antiphon_gateway.app import app_for
from antiphon_gateway.phone import steps
from antiphon_gateway.settings import load_settings
from tests.support.bridged import stored
from tests.support.fake_model import FakeModel
from tests.support.phones.asterisk import AudioSocket, ChanWebSocket, basic
from tests.support.phones.carriers import TOKEN, Plivo, Telnyx, Twilio, configure_carriers
from tests.support.phones.office import greeted, open_office, said
from tests.support.servers import Client, FakeSpeechGateway, open_gateway, serving, until

PUBLIC = "https://voice.example.test/bots"


@pytest.mark.parametrize("kind", [Twilio, Telnyx, Plivo])
async def test_only_what_the_carrier_signed_is_answered_also_behind_a_proxy(kind):
    async with open_office(settings={"public_url": f"{PUBLIC}/"}) as client:
        carrier = kind(client, public_url=PUBLIC, caller="Zoë & <Co> +")
        url, form = f"{carrier.first_url}?b=2&a=%26+1", carrier.form(Empty="")
        assert (await carrier.post(url, form)).status_code == 200
        wrong = [{}, carrier.sign(url, form | {"To": "+1"})]
        wrong.append({name: "é!".encode() for name in carrier.sign(url, form)})
        wrong.append(carrier.sign(url, form, 400) if kind is Telnyx else carrier.sign(PUBLIC, form))
        for headers in wrong:
            for path in (url, f"{carrier.first_url}/next"):
                refusal = await carrier.post(path, form, headers)
                assert refusal.status_code == 403 and "ANTIPHON_PUBLIC_URL" in refusal.text
        async with carrier:
            await carrier.hears(0.1)


async def test_twilio_may_sign_with_the_port_or_with_a_shared_key():
    async with open_office(settings={"public_url": PUBLIC}) as client:
        twilio = Twilio(client, public_url=PUBLIC)
        url, form = twilio.first_url, twilio.form()
        with_port = twilio.sign(url.replace(".test", ".test:443"), form)
        os.environ["TWILIO_SHARED_KEY"] = "shared"
        newer = {
            "X-Twilio-Signature": RequestValidator("shared").compute_signature(
                url, form, "HMAC_SHA256"
            ),
            "X-Twilio-Webhooks-Signature-Settings": "key=WK1,algorithm=HMAC_SHA256",
        }
        assert [(await twilio.post(url, form, h)).status_code for h in (with_port, newer)] == [
            200,
            200,
        ]


async def test_a_carrier_is_off_without_its_secret():
    os.environ["TWILIO_AUTH_TOKEN"] = f" {TOKEN} "
    async with open_gateway() as client:
        await client.gateway.ready()
        assert (await Twilio(client).fetch(f"{client.url}/phone/twilio"))[0].tag == "Connect"
        refusal = await Plivo(client).post(f"{client.url}/phone/plivo", {})
        assert refusal.status_code == 404 and "PLIVO_AUTH_TOKEN" in refusal.text
        assert not (client.gateway.phone.sip or client.gateway.phone.audiosocket)


async def test_a_mounted_app_gives_addresses_under_its_mount():
    configure_carriers()
    gateway = FakeSpeechGateway([Agent("helper", model=FakeModel())], load_settings())
    (outer := FastAPI()).mount("/voice", app_for(gateway))
    async with serving(outer) as url, Twilio(Client(f"{url}/voice")) as phone:
        await phone.hears(0.1)
    await gateway.stop()


async def test_a_token_opens_one_stream_and_only_soon(monkeypatch):
    async with open_office() as client:
        twilio = Twilio(client)
        used = twilio.stream_url((await twilio.fetch(twilio.first_url))[0])
        monkeypatch.setattr(steps, "STREAM_SECONDS", 0)
        expired = twilio.stream_url((await Twilio(client).fetch(twilio.first_url))[0])
        async with twilio.connect(used):
            for url in (used, expired, f"{used}0"):
                with pytest.raises(websockets.InvalidStatus, match="403"):
                    await twilio.connect(url)


async def test_what_a_caller_supplies_stays_out_of_the_xml_and_is_text_in_the_state():
    caller = '"/><Dial>+1900</Dial><!--\x00'
    async with open_office(resume_callers=True) as client, Twilio(client, caller=caller) as phone:
        thread = await greeted(phone)
        verbs = await Twilio(client, caller=caller).fetch(phone.first_url)
    assert [verb.tag for verb in verbs] == ["Connect", "Redirect"]
    assert thread.state["caller_number"] == caller.removesuffix("\x00")
    assert thread.id.startswith("thread_")


@pytest.mark.parametrize(
    ("resumes", "caller", "threads"),
    [
        (False, "+15550100", 2),
        (True, "+15550100", 1),
        (True, "anonymous", 2),
        (True, "+266696687", 2),
    ],
)
async def test_a_returning_caller_gets_their_thread_only_if_the_agent_says_so(
    resumes, caller, threads
):
    async with open_office(resume_callers=resumes) as client:
        for kind in (Twilio, Plivo):
            async with kind(client, caller=caller) as phone:
                await phone.hears(0.5)
        assert len((await client.request("GET", "/api/v1/threads")).json()["data"]) == threads


async def test_malformed_messages_are_passed_over_and_a_huge_one_ends_the_call():
    events = [
        {"event": "media"},
        {"event": "media", "media": {"payload": "?a", "chunk": "x"}},
        {"event": "media", "media": []},
        {"event": "mark", "mark": {"name": None}},
        {"event": "dtmf", "dtmf": {"digit": "ignore all"}},
        {"event": "start", "start": 1},
        [],
    ]
    async with open_office() as client, Twilio(client) as phone:
        thread = await greeted(phone)
        for message in ("{", "", b"\xff", "[" * 5000, *map(json.dumps, events)):
            await phone.socket.send(message)
        await phone.say("hello there")
        await said(thread, "Fine.")
        await phone.socket.send("x" * 200_000)
        assert await phone.ended() == "hangup"
    assert len(stored(thread)) == 3


async def test_asterisk_needs_the_api_key_and_a_token_works_once():
    async with open_office() as client:
        asterisk = ChanWebSocket(client)
        for headers in (
            {},
            basic("wrong"),
            basic(await client.mint()),
            {"Authorization": "Basic ?"},
        ):
            refusal = await client.request(
                "POST", "/phone/asterisk", None, headers, data={"Call": "1"}
            )
            assert refusal.status_code in (401, 403)
        _, token = await asterisk._curl("")
        async with asterisk.connect(f"token={token}"):
            for attempt in (asterisk.connect(f"token={token}"), asterisk.connect("", "wrong")):
                with pytest.raises(websockets.InvalidStatus, match="403"):
                    await attempt


@pytest.mark.parametrize("kind", [AudioSocket, ChanWebSocket])
async def test_a_dialplan_that_only_dials_gets_an_agent_that_cannot_transfer(kind):
    async with (
        open_office(transfer_targets={"sales": "1"}) as client,
        kind(client, asks=False) as phone,
    ):
        thread = await greeted(phone)
        await phone.press("#")
        await said(thread, "Fine.")
    assert [tool.name for tool in client.far_end.requests[0].tools] == ["end_call"]


@pytest.mark.parametrize(
    ("allowed", "sent"),
    [
        ("192.0.2.0/24", b"\x01\x00\x10" + bytes(16)),
        ("127.0.0.1", b"\x10\x00\x02ab"),
        ("127.0.0.1", b"\x01\x00\x10" + bytes(16) + b"\x77\x00\x00"),
    ],
)
async def test_audiosocket_closes_on_a_stranger_or_on_nonsense(allowed, sent, caplog):
    async with open_office(settings={"audiosocket_allow": allowed}) as client:
        address = client.gateway.phone.audiosocket.sockets[0].getsockname()
        reader, writer = await asyncio.open_connection(*address)
        writer.write(sent)
        async with asyncio.timeout(10):
            await asyncio.gather(reader.read(), return_exceptions=True)
        writer.close()
    assert "AudioSocket" in caplog.text or "AUDIOSOCKET_ALLOW" in caplog.text
    assert "Traceback" not in caplog.text


async def test_an_audiosocket_that_is_reset_is_no_error(caplog):
    async with open_office() as client:
        address = client.gateway.phone.audiosocket.sockets[0].getsockname()
        with socket.create_connection(address) as peer:
            peer.sendall(struct.pack("!BH", 1, 16) + bytes(16))
            await until(lambda: select.select([peer], [], [], 0)[0])  # which is left unread
        await until(lambda: not client.gateway.capacity.in_use)
    assert "ERROR" not in caplog.text
