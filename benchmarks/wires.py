"""Connecting a caller to each server."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from fractions import Fraction
from typing import Any

import av
import httpx2
import numpy as np
import websockets
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription

from antiphon_gateway.transports.ice import Ice
from antiphon_gateway.transports.tracks import mono_audio
from antiphon_pipeline.audio.pcm import AudioSegment, Resampler
from antiphon_pipeline.tasks import Tasks

from .caller import Caller
from .clips import RATE

KEY = "benchmark"
HEADERS = {"Authorization": f"Bearer {KEY}"}
PIPECAT_INPUT_RATE = 16_000
SETTLE_SECONDS = 1.0

Dial = Callable[[], AbstractAsyncContextManager[Caller]]


@asynccontextmanager
async def antiphon_websocket(port: int) -> AsyncIterator[Caller]:
    caller, url = Caller(), f"ws://127.0.0.1:{port}/v1/realtime"

    async def send(audio: AudioSegment) -> None:
        data = base64.b64encode(audio.samples.tobytes()).decode()
        await socket.send(json.dumps({"type": "input_audio_buffer.append", "audio": data}))

    async def receive() -> None:
        async for text in socket:
            match json.loads(text):
                case {"type": "response.output_audio.delta", "delta": data, "item_id": item}:
                    caller.ear.play(_pcm(base64.b64decode(data)), item)
                case {"type": "input_audio_buffer.speech_started"}:
                    caller.ear.clear()
                case {"type": "antiphon.turn.timing", "stages_ms": stages}:
                    caller.timings.append(stages)

    async with websockets.connect(url, additional_headers=HEADERS, proxy=None) as socket:
        session = {"antiphon": {"events": True}}
        await socket.send(json.dumps({"type": "session.update", "session": session}))
        async with in_background(caller.run_microphone(send), receive()):
            yield caller


@asynccontextmanager
async def pipecat_websocket(port: int) -> AsyncIterator[Caller]:
    caller, resampler = Caller(), Resampler(PIPECAT_INPUT_RATE)

    async def send(audio: AudioSegment) -> None:
        await socket.send(resampler.feed(audio).samples.tobytes())

    async def receive() -> None:
        async for message in socket:
            caller.ear.play(_pcm(message)) if isinstance(message, bytes) else caller.ear.clear()

    async with websockets.connect(f"ws://127.0.0.1:{port}", proxy=None, compression=None) as socket:
        await socket.recv()  # its pipeline has started
        async with in_background(caller.run_microphone(send), receive()):
            yield caller


@asynccontextmanager
async def antiphon_webrtc(port: int, *, offers_video: bool = False) -> AsyncIterator[Caller]:
    caller, microphone = Caller(), _Microphone()
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    speaker = peer.addTransceiver(microphone).receiver
    if offers_video:
        peer.addTransceiver("video")
    in_call = asyncio.Event()
    peer.createDataChannel("oai-events").on("message", lambda _: in_call.set())

    async def receive() -> None:
        while True:
            caller.ear.play(mono_audio(await speaker.track.recv()))

    try:
        Ice(["127.0.0.1"]).direct(peer)
        await peer.setLocalDescription(await peer.createOffer())
        async with httpx2.AsyncClient(trust_env=False, headers=HEADERS) as http:
            url = f"http://127.0.0.1:{port}/v1/realtime/calls"
            answer = (await http.post(url, content=peer.localDescription.sdp)).raise_for_status()
        await peer.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
        await in_call.wait()
        async with in_background(caller.run_microphone(microphone.chunks.put), receive()):
            yield caller
    finally:
        await peer.close()


class _Microphone(MediaStreamTrack):
    kind = "audio"

    def __init__(self) -> None:
        super().__init__()
        self.chunks: asyncio.Queue[AudioSegment] = asyncio.Queue()
        self._samples = 0

    async def recv(self) -> av.AudioFrame:
        frame = (await self.chunks.get()).to_frame()
        frame.pts, frame.time_base = self._samples, Fraction(1, RATE)
        self._samples += frame.samples
        return frame


@asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    tasks = Tasks()
    async with tasks.running():
        for coroutine in work:
            tasks.create_task(coroutine)
        await asyncio.sleep(SETTLE_SECONDS)
        yield


def _pcm(data: bytes) -> AudioSegment:
    return AudioSegment(np.frombuffer(data, "<i2"), RATE)
