"""A WebRTC client."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError

from antiphon_gateway.transports.ice import Ice
from antiphon_gateway.transports.tracks import RATE, SpeakerTrack, mono_audio

from .caller import Caller
from .fake_speech import together
from .servers import KEY


class WebRtcCaller(Caller):
    def __init__(self):
        super().__init__(self._transmit)
        self.peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self._microphone, self._received = SpeakerTrack(), []
        self.peer.addTrack(self._microphone)
        self._channel = self.peer.createDataChannel("oai-events")
        self._channel.on("message", lambda text: self.take(json.loads(text)))

    async def _transmit(self, text):
        self._channel.send(text)

    async def stream(self, audio):
        if audio.samples.any():
            self._microphone._unsent = audio.resampled(RATE).samples
        await asyncio.sleep(audio.seconds)

    async def listen(self):
        with suppress(MediaStreamError):
            while True:
                self._received.append(mono_audio(await self.peer.getReceivers()[0].track.recv()))

    @property
    def audio(self):
        return together(*self._received)


@asynccontextmanager
async def webrtc_call(client, credential=KEY, *, session=None, video=False):
    """With a `session`, the offer is sent as a form."""
    caller = WebRtcCaller()
    peer = caller.peer
    try:
        if video:
            peer.addTransceiver("video")
        Ice(["127.0.0.1"]).direct(peer)
        await peer.setLocalDescription(await peer.createOffer())
        offer = peer.localDescription.sdp
        body = {"content": offer, "headers": {"Content-Type": "application/sdp"}}
        if session is not None:
            body = {"files": {"sdp": (None, offer), "session": (None, json.dumps(session))}}
        caller.answer = await client.request("POST", "/v1/realtime/calls", credential, **body)
        sdp = caller.answer.raise_for_status().text
        await peer.setRemoteDescription(RTCSessionDescription(sdp, "answer"))
        listening = asyncio.create_task(caller.listen())
        await caller.next("session.created")
        yield caller
        listening.cancel()
    finally:
        await peer.close()
