"""Connecting a caller by phone. None of these lines has a buffer or a network delay of its own."""

import asyncio
import base64
import json
import os
import random
import struct
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from xml.etree import ElementTree

import httpx2
import websockets
from aiortp import RtpPacket, is_rtcp
from aiosipua import Dialog, SipMessage, build_sdp, parse_sdp, serialize_sdp
from twilio.request_validator import RequestValidator

from antiphon_gateway.network import bind_udp, receive_datagrams
from antiphon_pipeline.audio.pcm import AudioSegment, Decoder, Encoder, Encoding

from .caller import Caller
from .servers import free_port
from .wires import in_background

TOKEN = "benchmark"
HOST = "127.0.0.1"


def open_lines() -> tuple[dict[str, str], int, int]:
    """A gateway's settings for every line, and its ports for SIP and AudioSocket."""
    sip_port, socket_port = free_port(), free_port()
    os.environ["TWILIO_AUTH_TOKEN"] = TOKEN
    settings = {"sip_listen": str(sip_port), "audiosocket_listen": str(socket_port)}
    return settings | dict.fromkeys(("sip_allow", "audiosocket_allow"), HOST), sip_port, socket_port


@asynccontextmanager
async def _after_greeting(
    caller: Caller, send: Callable[[AudioSegment], Awaitable[None]], *receiving
) -> AsyncIterator[Caller]:
    async with in_background(caller.run_microphone(send), *receiving):
        await caller.ear.next_sound(0, float("inf"))
        await caller.ear.silence(0.6)
        yield caller


@asynccontextmanager
async def twilio(port: int) -> AsyncIterator[Caller]:
    caller, encoder, decoder = Caller(), Encoder(Encoding.PCMU), Decoder(Encoding.PCMU)
    url, form = f"http://{HOST}:{port}/phone/twilio", {"CallSid": uuid.uuid4().hex}
    headers = {"X-Twilio-Signature": RequestValidator(TOKEN).compute_signature(url, form)}
    async with httpx2.AsyncClient(trust_env=False) as http:
        twiml = ElementTree.fromstring((await http.post(url, data=form, headers=headers)).content)

    async def send(audio: AudioSegment) -> None:
        payload = base64.b64encode(encoder.encode(audio)).decode()
        await socket.send(json.dumps({"event": "media", "media": {"payload": payload}}))

    async def receive() -> None:
        async for text in socket:
            match json.loads(text):
                case {"event": "media", "media": {"payload": payload}}:
                    caller.ear.play(decoder.decode(base64.b64decode(payload)))
                case {"event": "mark"}:
                    await socket.send(text)

    async with websockets.connect(twiml.find("Connect/Stream").get("url"), proxy=None) as socket:
        await socket.send(json.dumps({"event": "start", "start": {"streamSid": "MZ"}}))
        async with _after_greeting(caller, send, receive()):
            yield caller


@asynccontextmanager
async def audiosocket(port: int) -> AsyncIterator[Caller]:
    caller, encoder, decoder = Caller(), Encoder(Encoding.PCM, 8000), Decoder(Encoding.PCM, 8000)
    reader, writer = await asyncio.open_connection(HOST, port)

    async def send(audio: AudioSegment) -> None:
        data = encoder.encode(audio)
        writer.write(struct.pack("!BH", 0x10, len(data)) + data)

    async def receive() -> None:
        while True:
            caller.ear.play(decoder.decode((await reader.readexactly(323))[3:]))

    with closing(writer):
        writer.write(b"\x01\x00\x10" + uuid.uuid4().bytes)
        async with _after_greeting(caller, send, receive()):
            yield caller


@asynccontextmanager
async def sip(port: int, loss: float = 0) -> AsyncIterator[Caller]:
    """With `loss`, as many packets again come one place late."""
    caller, encoder, decoder = Caller(), Encoder(Encoding.PCMU), Decoder(Encoding.PCMU)
    number, late = 0, []

    def receive(data: bytes, _: object) -> None:
        if not is_rtcp(data):
            caller.ear.play(decoder.decode(RtpPacket.parse(data).payload))

    async def send(audio: AudioSegment) -> None:
        nonlocal number
        number, fate = number + 1, random.random()
        packet = RtpPacket(0, 0, number, number * 160, 1, encoder.encode(audio)).serialize()
        if fate >= 2 * loss:
            for each in (packet, *late):
                rtp.sendto(each, address)
            late.clear()
        elif fate >= loss:
            late.append(packet)

    def request(method: str, body: str = "") -> None:
        message = dialog.create_request(method, via_host=HOST)
        message.text = body
        if method == "ACK":
            message.set_header("CSeq", "1 ACK")
        signalling.sendto(bytes(message), (HOST, port))

    dialog, answers = (
        Dialog(uuid.uuid4().hex, "1", "", f"sip:1@{HOST}", f"sip:2@{HOST}"),
        asyncio.Queue(),
    )
    signalling = await receive_datagrams(
        bind_udp(HOST, 0), lambda data, _: answers.put_nowait(data)
    )
    with closing(signalling), closing(await receive_datagrams(bind_udp(HOST, 0), receive)) as rtp:
        offer = build_sdp(HOST, rtp.get_extra_info("sockname")[1], 0, "PCMU")
        request("INVITE", serialize_sdp(offer))
        while (answer := SipMessage.parse(await answers.get())).status_code < 200:
            pass
        dialog.remote_tag, address = answer.to_addr.tag, parse_sdp(answer.text).rtp_address
        request("ACK")
        async with _after_greeting(caller, send):
            yield caller
        request("BYE")
