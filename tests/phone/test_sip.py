"""SIP, message by message."""

import asyncio
import random
import re
import socket
import struct
from contextlib import asynccontextmanager, closing

import pytest
from aiosipua import SipDigestAuth, SipMessage
from aiosipua.auth import answer_challenge

from antiphon_gateway.network import bind_udp
from antiphon_gateway.phone.sip import leg
from antiphon_pipeline.audio.pcm import Encoding
from tests.support.bridged import stored
from tests.support.phones.office import calls_in_progress, greeted, latest_thread, open_office, said
from tests.support.phones.sip import KEY_TYPE, SipPhone, Socket, audio_port, description
from tests.support.servers import until

PASSWORD = {"sip_allow": "", "sip_username": "pbx", "sip_password": "secret"}


@asynccontextmanager
async def open_socket(**settings):
    """Its `offer` names a port of the test's own."""
    async with open_office(settings=settings) as client:
        sip = await Socket().open(client.gateway.phone.sip.wire.port)
        with closing(sip.udp), bind_udp("127.0.0.1", 0) as sink:
            sip.client, sip.rtp_port = client, sink.getsockname()[1]
            sip.offer = description(sip.rtp_port)
            yield sip


async def test_an_answer_has_the_offers_codec_its_routes_and_our_public_address():
    async with open_socket(public_address="192.0.2.9", rtp_ports="21001-21099") as sip:
        offer = description(sip.rtp_port, f"18 8 0 {KEY_TYPE}", "m=video 5000 RTP/AVP 31\r\n")
        answer = await sip.request("INVITE", offer, Record_Route="<sip:one;lr>, <sip:two;lr>")
        assert re.findall(r"m=(\w+) (\d+) RTP/AVP (.*)\r", answer.text) == [
            ("audio", "21002", f"8 {KEY_TYPE}"),
            ("video", "0", "31"),
        ]
        assert "c=IN IP4 192.0.2.9" in answer.text and answer.contact[0].uri.host == "192.0.2.9"
        assert answer.via[0].rport == str(sip.port)
        await until(lambda: calls_in_progress(sip.client))
        next(iter(sip.client.gateway.call_registry.calls.values())).hang_up()
        bye = await sip.next("BYE")
    routes = ["<sip:one;lr>", "<sip:two;lr>"]
    assert answer.get_header_values("Record-Route") == routes == bye.get_header_values("Route")
    assert (bye.uri, bye.to_addr.tag) == (f"sip:phone@127.0.0.1:{sip.port}", "theirs")


async def test_what_cannot_be_done_is_refused_with_its_status():
    async with open_socket() as sip:
        for status, method, body, headers in [
            (200, "OPTIONS", "", {}),
            (405, "MESSAGE", "", {}),
            (481, "BYE", "", {}),
            (481, "CANCEL", "", {}),
            (420, "INVITE", sip.offer, {"Require": "100rel"}),
            (488, "INVITE", description(sip.rtp_port, "18"), {}),
            (488, "INVITE", description(sip.rtp_port, proto="RTP/SAVP"), {}),
            (488, "INVITE", description(99_999), {}),
            (488, "INVITE", "v=0\r\nm=audio x y z\r\n", {}),
            (200, "INVITE", sip.offer, {}),
            (488, "INVITE", description(sip.rtp_port, "18"), {}),
            (603, "REFER", "", {"Refer_To": "<sip:900@pbx.test>"}),
            (200, "UPDATE", "", {}),
            (500, "INFO", "", {"number": 1}),
            (200, "BYE", "", {}),
        ]:
            assert (await sip.request(method, body, **headers)).status_code == status, method


async def test_a_repeated_invite_is_one_call():
    async with open_socket() as sip:
        sip.send(invite := sip.build("INVITE", sip.offer))
        sip.send(invite)
        first = await sip.next()
        sip.send(invite)
        assert (
            bytes(await sip.next()) == bytes(first) and len(sip.client.gateway.phone.sip._legs) == 1
        )


async def test_an_invite_without_an_offer_gets_one_and_keys_may_come_by_info():
    async with open_socket() as sip:
        offer = await sip.request("INVITE", answer=description(sip.rtp_port, "8"))
        assert "RTP/AVP 0 8 101" in offer.text
        await until(lambda: calls_in_progress(sip.client))
        for key in ("5", "11"):
            body = f"Signal={key}\r\nDuration=160\r\n"
            await sip.request("INFO", body, Content_Type="application/dtmf-relay")
        await said(thread := await latest_thread(sip.client), "Fine.")
    assert ("user", "(keypad) 5#") in stored(thread)


async def test_the_password_admits_once_for_each_challenge():
    async def attempt(password, challenge, proof=None):
        account = SipDigestAuth("pbx", password)
        proof = proof or answer_challenge(account, challenge, 401, "INVITE", "sip:2@127.0.0.1")[1]
        sip.to_tag, sip.call_id = "", f"{sip.call_id}1"
        return proof, (await sip.request("INVITE", sip.offer, Authorization=proof)).status_code

    async with open_socket(**PASSWORD) as sip:
        challenge = await sip.request("INVITE", sip.offer)
        assert challenge.status_code == 401
        assert (await attempt("guess", challenge))[1] == 403
        proof, status = await attempt("secret", challenge)
        assert (status, (await attempt("", None, proof))[1]) == (200, 401)
        challenge.set_header("WWW-Authenticate", 'Digest realm="antiphon", nonce="9999999999.a.b"')
        assert (await attempt("secret", challenge))[1] == 401
    async with open_socket(**PASSWORD, max_failed_auths_per_minute=2) as sip:
        challenge = await sip.request("INVITE", sip.offer)
        guesses = "one", "two", "secret"
        assert [(await attempt(guess, challenge))[1] for guess in guesses] == [403, 403, 503]


async def test_over_tcp_messages_may_come_in_any_pieces():
    async def response():
        message = SipMessage.parse((await reader.readuntil(b"\r\n\r\n")).lstrip())
        message.body = await reader.readexactly(message.content_length)
        return message

    async with open_socket() as sip:
        reader, writer = await asyncio.open_connection(*sip.peer)
        sent = b"\r\n\r\n\r\n" + sip.build("OPTIONS") + sip.build("INVITE", sip.offer)
        for start in range(0, len(sent), 97):
            writer.write(sent[start : start + 97].replace(b"Content-Length", b"l"))
            await asyncio.sleep(0.001)
        answers = [await response() for _ in range(4)]
        assert [each.status_code for each in answers] == [200, 100, 180, 200]
        assert answers[-1].contact[0].uri.params["transport"] == "tcp" and audio_port(answers[-1])
    bye = await response()
    assert (bye.method, bye.via[0].transport) == ("BYE", "TCP")
    writer.close()


async def test_a_call_on_hold_is_silent_and_outlasts_the_media_time_out():
    async with (
        open_office(settings={"media_timeout_seconds": 1}) as client,
        SipPhone(client) as phone,
    ):
        thread = await greeted(phone)
        held = await phone.renegotiate(extra="a=sendonly\r\n")
        await phone.say("one two")  # music on hold
        phone.is_sending = False
        phone.types_heard.clear()
        await asyncio.sleep(2.2)
        assert "a=recvonly" in held.text and not phone.types_heard
        phone.is_sending, phone.audio_type, phone.encoding = True, 8, Encoding.PCMA
        resumed, again = [await phone.renegotiate(formats="8") for _ in "12"]
        await phone.say("hello there")
        await said(thread, "Fine.")
    assert re.findall(r"o=- \d+ (\d+)", held.text + resumed.text + again.text) == ["2", "3", "3"]
    assert stored(thread)[1:] == [("user", "hello there"), ("assistant", "Fine.")]
    assert phone.types_heard == {8}


async def test_a_call_that_begins_on_hold_is_greeted_afterwards_and_a_vanished_one_ends(
    monkeypatch,
):
    monkeypatch.setattr(leg, "PROBE_SECONDS", 0.3)
    async with open_socket() as sip:
        await sip.request("INVITE", held := description(sip.rtp_port, extra="a=inactive\r\n"))
        sip.reply(await sip.next("OPTIONS"), 200)
        thread = await latest_thread(sip.client)
        assert not stored(thread)
        await sip.request("INVITE", sip.offer)
        await said(thread, "Hello there.")
        await sip.request("INVITE", held)
        sip.reply(await sip.next("OPTIONS"), 481)
        await until(lambda: not calls_in_progress(sip.client))


async def test_our_bye_passes_by_a_proxy_that_records_no_route():
    async with open_socket() as proxy:
        phone = await Socket().open()
        invite = proxy.build("INVITE", proxy.offer, Contact=f"<sip:phone@127.0.0.1:{phone.port}>")
        proxy.send(
            invite.replace(b"\r\nFrom", b"\r\nVia: SIP/2.0/UDP phone;branch=z9hG4bK1\r\nFrom")
        )
        proxy.to_tag = (await proxy.next()).to_addr.tag
        proxy.send(proxy.build("ACK", number=1))
        await until(lambda: calls_in_progress(proxy.client))
        next(iter(proxy.client.gateway.call_registry.calls.values())).hang_up()
        assert (await phone.next("BYE")).call_id == proxy.call_id
        phone.udp.close()


@pytest.mark.parametrize("engine", ["cascade", "bridge"])
async def test_a_turn_ends_though_the_phone_sends_nothing_in_silence(engine):
    async with open_office(engine=engine) as client, SipPhone(client) as phone:
        thread = await greeted(phone)
        await phone.say("hello there")
        phone.is_sending = False
        await said(thread, "Fine.")


async def test_audio_goes_to_where_the_phones_comes_from_and_to_no_later_sender():
    async with open_office() as client, SipPhone(client) as phone:
        thread, real_port = await greeted(phone), phone.rtp_port
        with bind_udp("127.0.0.1", 0) as unused, bind_udp("127.0.0.1", 0) as stranger:
            phone.rtp_port = unused.getsockname()[1]  # as if NAT changed it
            await phone.renegotiate()
            await phone.say("hello there")
            key = struct.pack("!BBHIIBBH", 0x80, KEY_TYPE, 1, 1, 1, 11, 0x8A, 320)
            stranger.sendto(key, phone.gateway_rtp)
            await phone.hears(0.8)
            stranger.setblocking(False)
            with pytest.raises(BlockingIOError):
                stranger.recv(2000)
    assert real_port != phone.rtp_port and stored(thread)[1] == ("user", "hello there")
    assert "keypad" not in str(stored(thread))


async def test_an_offered_address_of_the_other_family_does_not_end_the_call():
    async with open_office() as client, SipPhone(client) as phone:
        thread, phone.is_sending = await greeted(phone), False
        await phone.renegotiate(host="::1")
        await asyncio.sleep(0.1)
        phone.is_sending = True
        await phone.say("hello there")
        await phone.hears(0.8)
    assert stored(thread)[1] == ("user", "hello there")


async def test_no_other_program_can_bind_our_port():
    async with open_office() as client:
        with socket.socket(type=socket.SOCK_DGRAM) as other:
            other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with pytest.raises(OSError, match="in use"):
                other.bind(("127.0.0.1", client.gateway.phone.sip.wire.port))


async def test_mangled_packets_disturb_no_call(caplog):
    chance = random.Random(1)

    def mangled(data):
        data = bytearray(data)
        for _ in range(chance.randint(1, 8)):
            start = chance.randrange(len(data) + 1)
            data[start : start + chance.choice([0, 1, 9])] = chance.choice(
                [b"", b"\xff", b":", b"\r\n", b"<", b";", b"-1", b" "]
            )
        return bytes(data)

    async with open_socket(phone_lines=1) as sip, SipPhone(sip.client) as phone:
        thread = await greeted(phone)
        for _ in range(600):
            sip.call_id = f"call{chance.random()}"
            method = chance.choice(["INVITE", "OPTIONS", "CANCEL", "ACK", "BYE"])
            sip.send(mangled(sip.build(method, sip.offer, Authorization='Digest realm="antiphon"')))
            phone.rtp.sendto(chance.randbytes(chance.randrange(1, 14)), phone.gateway_rtp)
            await asyncio.sleep(0.001)
        await phone.say("hello there")
        await said(thread, "Fine.")
    assert "Traceback" not in caplog.text
