"""Calls over real sockets."""

import asyncio
import socket

import numpy as np
import pytest
from fastapi import FastAPI

from antiphon_agents import Agent
from antiphon_gateway import create_app
from antiphon_gateway.gateway import Gateway
from antiphon_gateway.transports.webrtc import WebRtcLink
from antiphon_pipeline.audio.pcm import AudioSegment, Encoding
from antiphon_pipeline.session.playout import Pace
from antiphon_pipeline.speech.base import Words
from tests.support.caller import AUDIO, TRANSCRIBED
from tests.support.fake_model import FakeModel
from tests.support.fake_speech import pitch, silence, together, tone
from tests.support.provider import HANG, chat_text, open_provider
from tests.support.servers import KEY, Client, FakeSpeechGateway, open_gateway, serving
from tests.support.webrtc import webrtc_call

LONG = "This sentence takes three whole seconds to say out loud. " * 10


def assert_is_one_second_of_440_hz(audio):
    loud = np.flatnonzero(np.abs(audio.waveform) > 0.1)
    assert (loud[-1] - loud[0]) / audio.rate == pytest.approx(1, abs=0.01)
    margin = audio.rate // 20
    middle = AudioSegment(audio.samples[loud[0] + margin : loud[-1] - margin], audio.rate)
    assert pitch(middle) == 440
    # Each sample of a sine follows from the two before it. A click does not.
    wave, factor = middle.waveform, 2 * np.cos(2 * np.pi * 440 / audio.rate)
    assert np.abs(wave[2:] - factor * wave[1:-1] + wave[:-2]).max() < 0.04


async def send_a_tone_each_way(client, caller):
    async def hum(*_):
        return tone(440, 1)

    async def listen(audio, *_):
        heard.append(audio)
        return Words("Good day.")

    heard, speech = [], await client.gateway.speech()
    speech.default_voice.synthesize, speech.transcriber.transcribe = hum, listen
    await caller.pause(0.3)
    await caller.stream(together(tone(440, 1), silence(0.1)))
    await caller.reply()
    await asyncio.sleep(0.5)
    assert_is_one_second_of_440_hz(heard[-1])
    assert_is_one_second_of_440_hz(caller.audio)


@pytest.mark.parametrize("encoding", Encoding)
async def test_a_tone_crosses_a_websocket_unharmed(encoding):
    side = {"format": {"type": f"audio/{encoding.name.lower()}"}}
    async with open_gateway() as client, client.call() as caller:
        await caller.update(audio={"input": side, "output": side})
        caller.encoding = encoding
        await send_a_tone_each_way(client, caller)


async def test_a_tone_crosses_webrtc_unharmed(monkeypatch):
    monkeypatch.setattr(WebRtcLink, "pace", Pace(0.9))  # so that a busy machine leaves no gap
    async with open_gateway() as client, webrtc_call(client) as caller:
        await send_a_tone_each_way(client, caller)
    assert caller.answer.status_code == 201
    assert caller.answer.headers["location"].startswith("/v1/realtime/calls/rtc_")
    assert not caller.all(AUDIO)


async def test_a_multipart_offer_brings_its_session_and_video_is_declined():
    model, session = FakeModel(), {"type": "realtime", "instructions": "Be brief."}
    async with (
        open_gateway(Agent("helper", model=model)) as client,
        webrtc_call(
            client, await client.mint(antiphon={"client_layer": True}), session=session, video=True
        ) as caller,
    ):
        await caller.say("Good day.")
        await caller.next("output_audio_buffer.stopped")
    assert model.shown() == [("system", "Be brief."), ("user", "Good day.")]


async def test_an_interruption_clears_the_webrtc_buffer():
    agent = Agent("helper", model=FakeModel(), greeting=LONG)
    async with open_gateway(agent) as client, webrtc_call(client) as caller:
        await caller.next("output_audio_buffer.started")
        await caller.pause(1)
        await caller.say("Stop.")
        await caller.next("output_audio_buffer.cleared")
        cut = await caller.next("conversation.item.truncated")
        assert (await caller.next(TRANSCRIBED))["transcript"] == "Stop."
    assert cut["audio_end_ms"] < 5000
    assert caller.statuses[0] == "cancelled"


async def test_a_silent_stun_server_does_not_hold_up_the_call():
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        stun.setblocking(False)
        url = f"stun:127.0.0.1:{stun.getsockname()[1]}"
        async with open_gateway(ice_servers=url) as client, webrtc_call(client):
            requests = 0
            with pytest.raises(BlockingIOError):
                while stun.recv(1500):
                    requests += 1
    assert requests == 1  # waiting out the time-out would have sent it again and again


async def test_no_stun_server_is_contacted_by_default(monkeypatch):
    asked = []

    async def record(protocol, server):
        asked.append(server)

    monkeypatch.setattr("aioice.ice.server_reflexive_candidate", record)
    async with open_gateway() as client, webrtc_call(client):
        assert asked == []


@pytest.mark.parametrize("offer", ["", "hello", "v=0\r\nm=audio nonsense\r\n", "v=0\nm=" * 50])
async def test_a_bad_offer_is_explained(offer):
    async with open_gateway() as client:
        response = await client.request("POST", "/v1/realtime/calls", content=offer)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_offer")


async def test_a_client_that_vanishes_leaves_nothing_for_the_next():
    model = FakeModel([LONG, 1000], "Fine.")
    async with open_gateway(Agent("helper", model=model)) as client:
        async with client.call() as first:
            await first.write("Tell me.")
            await first.next(AUDIO)
            first.socket.transport.abort()
        async with client.call() as second:
            await second.write("Hello")
            assert await second.reply() == "Fine."
        assert model.open_streams == 0
    assert second.audio.seconds == pytest.approx(0.3)
    assert model.shown() == [("user", "Hello")]


async def test_an_oversized_frame_ends_only_its_own_call():
    async with open_gateway() as client, client.call() as calm, client.call() as flooding:
        await asyncio.gather(flooding.transmit("x" * 33 * 2**20), return_exceptions=True)
        await flooding.socket.wait_closed()
        await calm.write("Hello")
        assert await calm.reply() == "Fine."


@pytest.mark.parametrize(("fault", "words"), [(HANG, "silent"), (404, "404"), (500, "500")])
async def test_a_provider_that_fails_is_named_and_the_next_turn_works(fault, words):
    agent = Agent("helper", model="compatible:small", model_timeout=2, apology="Sorry.")
    async with (
        open_provider(fault, chat_text("Fine.")) as provider,
        open_gateway(agent, llm_base_url=provider.url) as client,
        client.call() as caller,
    ):
        await caller.write("Hello")
        assert await caller.reply() == "Sorry."
        await caller.write("Again")
        assert await caller.reply() == "Fine."
    assert words in caller.failures[0]["message"] and not caller.errors


async def test_the_app_can_be_mounted_in_another(monkeypatch):
    monkeypatch.setattr(Gateway, "_load_speech", lambda _: FakeSpeechGateway._load_speech(None))
    site = FastAPI()
    site.mount("/voice", create_app([Agent("helper", model=FakeModel())], api_key=KEY))
    async with serving(site) as url, Client(f"{url}/voice").call() as caller:
        await caller.write("Hello")
        assert await caller.reply() == "Fine."
