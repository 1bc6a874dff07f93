"""SIP, SDP and RTP as a peer may send them. Nothing here opens a socket."""

import asyncio
import hashlib
import re
import struct
from unittest.mock import Mock

import numpy as np
from aiosipua import SipMessage, parse_auth
from hypothesis import example, given
from hypothesis import strategies as st

from antiphon_agents.phone import plain_number
from antiphon_gateway.network import as_address
from antiphon_gateway.phone.jitter import JitterBuffer
from antiphon_gateway.phone.keypad import KEYS
from antiphon_gateway.phone.router import LONGEST_NUMBER, number_in
from antiphon_gateway.phone.sip.access import Access
from antiphon_gateway.phone.sip.leg import Leg
from antiphon_gateway.phone.sip.party import Party, bare_uri
from antiphon_gateway.phone.sip.rtp import RtpLine
from antiphon_gateway.phone.sip.sdp import ENCODINGS, Negotiation, Terms
from antiphon_gateway.phone.sip.transactions import Incoming, Transactions
from antiphon_gateway.phone.sip.wire import Peer, Wire
from antiphon_gateway.settings import Settings
from antiphon_pipeline.audio.pcm import AudioSegment

from .inputs import ODD_NUMBERS, chunked, one_of, run, seeded, spliced, unicode_texts

HOST = "127.0.0.1"
PEER = Peer(HOST, 5060, "TCP")
OFFER = f"""v=0
o=- 1 1 IN IP4 {HOST}
s=-
c=IN IP4 {HOST}
t=0 0
m=audio 4000 RTP/AVP 9 8 0 101
a=rtpmap:8 PCMA/8000
a=rtpmap:101 telephone-event/8000
a=fmtp:101 0-16
a=ptime:20
a=sendrecv
m=video 4002 RTP/AVP 96
""".replace("\n", "\r\n")
SIP_PIECES = unicode_texts(*' :;,=<>@/"', "\r\n", "\r\n ", "tag", "sip:", most=2)
SDP_PIECES = unicode_texts(*" :/=", "\r\n", "a=inactive", "m=audio ", "0.0.0.0", "IP6 ::1", most=2)


def request(method="INVITE", body="", *headers):
    lines = [
        f"{method} sip:100@{HOST} SIP/2.0",
        f"Via: SIP/2.0/TCP {HOST}:5060;branch=z9hG4bK1;rport",
        f'From: "Ada" <sip:200@{HOST}>;tag=a',
        f"To: <sip:100@{HOST}>",
        "Call-ID: call",
        f"CSeq: 1 {method}",
        f"Contact: <sip:200@{HOST}:5060>",
        *headers,
        f"Content-Length: {len(body.encode())}",
    ]
    return "\r\n".join([*lines, "", body])


@st.composite
def with_odd_fields(draw, texts):
    """One number, or all that follows a header's name, is replaced."""
    text = draw(texts)
    found = draw(one_of(*re.finditer(r"\d+", text), *re.finditer(r"(?<=[:=]).*(?=\r)", text)))
    return text[: found.start()] + draw(one_of(*ODD_NUMBERS) | SIP_PIECES) + text[found.end() :]


REQUESTS = st.builds(
    request,
    one_of("INVITE", "ACK", "CANCEL", "BYE", "INFO", "NOTIFY", "UPDATE"),
    one_of("", OFFER, "Signal=5\r\n", "\r\n\r\n", "SIP/2.0 200 OK"),
    one_of("Content-Type: application/sdp", "Content-Type: application/dtmf-relay"),
)
MESSAGES = REQUESTS | st.just("SIP/2.0 200 OK\r\n" + request().partition("\r\n")[2])
DAMAGED = spliced(MESSAGES, SIP_PIECES) | with_odd_fields(MESSAGES)


async def read_stream(chunks):
    taken, reader = [], asyncio.StreamReader()
    wire = Wire(lambda message, _: taken.append(message), bool, asyncio.create_task)
    reading = asyncio.create_task(wire._read(reader, Mock(), PEER, is_server=True))
    for chunk in chunks:
        reader.feed_data(chunk)
        await asyncio.sleep(0.01)
    reader.feed_eof()
    await reading
    return taken


@seeded()
@given(st.lists(st.tuples(one_of("", "\r\n", "\r\n\r\n"), REQUESTS), max_size=3), st.data())
def test_a_stream_gives_its_messages_however_it_is_cut(sent, data):
    chunks = data.draw(chunked(st.just("".join(map("".join, sent)).encode())))
    taken = [(message.method, message.text) for message in run(read_stream(chunks))]
    assert taken == [(text.split()[0], text.partition("\r\n\r\n")[2]) for _, text in sent]


@seeded()
@given(chunked(DAMAGED.map(lambda text: (text + request()).encode())))
def test_a_damaged_stream_reads_alike_however_it_is_cut(chunks):
    cut, whole = (run(read_stream(each)) for each in (chunks, [b"".join(chunks)]))
    assert list(map(bytes, cut)) == list(map(bytes, whole))


@seeded(100)
@given(DAMAGED)
def test_a_damaged_request_is_dropped_or_gets_a_well_formed_answer(text):
    async def receive():
        sent, taken = [], []
        wire = Wire(lambda message, _: taken.append(message), bool, asyncio.create_task)
        wire.port, wire.send = 5060, lambda message, _: sent.append(bytes(message))
        wire._take_datagram(text.encode(), (HOST, 5060))
        transactions = Transactions(wire, asyncio.create_task)
        for message in taken:
            if not transactions.absorb(message, PEER):
                incoming = Incoming(message, PEER, wire)
                party = Party(transactions, incoming.dialog, PEER, HOST)
                party.pass_by_proxy()
                Leg(party, Negotiation(HOST, 10_000), str).take(incoming)
                assert len(sent) == 1
        return sent

    for answer in run(receive()):
        head = answer.partition(b"\r\n\r\n")[0]
        assert not {*b"\r\n"} & set(head.replace(b"\r\n", b""))
        assert SipMessage.parse(answer).status_code >= 200


@seeded(100)
@given(spliced(st.just(OFFER), SDP_PIECES) | with_odd_fields(st.just(OFFER)))
@example(OFFER)
def test_an_offer_is_refused_or_gets_an_answer_that_we_would_accept(offer):
    negotiation = Negotiation(HOST, 10_000)
    try:
        terms, answer = negotiation.answer(offer)
    except ValueError:
        assert offer != OFFER
        return
    assert terms.audio_type in ENCODINGS
    assert not terms.address or (as_address(terms.address[0]) and 0 < terms.address[1] < 2**16)
    assert negotiation.answer(offer) == (terms, answer)
    for ours in (answer, negotiation.offer()):
        echoed = Negotiation(HOST, 4000).read_answer(ours)
        assert (echoed.address, echoed.audio_type) == ((HOST, 10_000), terms.audio_type)


def proof(nonce, password):
    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    secret, target = md5(f"ada:antiphon:{password}"), md5("INVITE:sip:100")
    response = md5(f"{secret}:{nonce}:00000001:c:auth:{target}")
    return (
        f'Digest username="ada", realm="antiphon", nonce="{nonce}", uri="sip:100", '
        f'qop=auth, nc=00000001, cnonce="c", response="{response}"'
    )


@seeded(60)
@given(spliced(st.just(proof("NONCE", "wrong")), SIP_PIECES), SIP_PIECES)
def test_only_the_password_and_a_fresh_nonce_of_ours_admit_a_caller(guess, stray):
    access = Access(Settings(sip_username="ada", sip_password="right"))

    def knock(authorization):
        """Our refusal, if there is one."""
        one_line = authorization.replace("\r", "").replace("\n", "")
        text = request("INVITE", "", f"Authorization: {one_line}")
        invite = Incoming(SipMessage.parse(text.encode()), PEER, Mock())
        assert access.admits(invite) == (invite.response is None)
        return invite.response

    async def try_each():
        nonce = parse_auth(knock("").get_header("WWW-Authenticate")).params["nonce"]
        assert knock(guess.replace("NONCE", nonce)).status_code in (401, 403)
        assert knock(proof(f"1{stray}{nonce}", "right")).status_code in (401, 403)
        assert not knock(proof(nonce, "right"))
        assert knock(proof(nonce, "right")).status_code == 401

    run(try_each())


@seeded()
@given(unicode_texts("sip:", "tel:", "SIPS:", *"@;<>+ ", "555", "%2B", "%00", "%ff"))
@example("sip:%00@host")
def test_any_address_gives_a_short_number_that_can_be_stored(address):
    number = number_in(bare_uri(address))
    assert len(number) <= LONGEST_NUMBER
    assert b"\0" not in number.encode()


@seeded()
@given(
    st.from_regex(r"\+?[0-9]{1,5}(-[0-9]{1,5})?", fullmatch=True),
    one_of("{}", "tel:{};a=b", '"A <b>" <sip:{}@host>;tag=1', "<sips:{};npdi@host;user=phone>"),
)
def test_a_number_is_found_in_any_form_of_address(number, form):
    assert number_in(bare_uri(form.format(number))) == plain_number(number)


PACKETS = st.builds(
    lambda *fields: struct.pack("!BBHII", *fields[:-1]) + fields[-1],
    one_of(0x80, 0x80, 0x90, 0xA0, 0x8F, 0),
    one_of(0, 8, 101, 101, 13, 200),
    one_of(0, 1, 2, 50, 65_535),
    st.integers(0, 1),
    st.integers(0, 1),
    st.binary(max_size=20),
)


@seeded(60)
@given(st.lists(PACKETS | st.binary(max_size=14), max_size=8))
def test_any_packets_give_a_flow_of_audio_and_only_real_keys(packets):
    async def receive():
        line, keys = RtpLine(HOST), []
        line.on_key, line._is_running = keys.append, True
        line.follow(Terms((HOST, 4000), key_types=(101,)))
        for packet in packets * 2:
            line._take_packet(packet, (HOST, 4000))
        for _ in range(20):
            assert 0 < (await line.inbox.get()).seconds < 1
        return keys

    keys = run(receive())
    assert len(keys) <= len(packets)
    assert all(key in KEYS or not key.isalnum() for key in keys)


@seeded()
@given(one_of(0, 65_530), st.permutations(range(1, 12)), st.lists(st.integers(0, 11), max_size=4))
def test_frames_come_out_once_and_in_order(first_number, order, repeats):
    async def reorder():
        buffer = JitterBuffer(1)
        for place in [0, *order, *repeats]:
            buffer.put(
                AudioSegment(np.full(160, place, np.int16), 8000), (first_number + place) % 2**16
            )
        return [(await buffer.get()).samples[0] for _ in range(13)]

    assert run(reorder()) == [*range(12), 0]  # and then silence
