"""A call over WebRTC: audio on media tracks, and events on the `oai-events` data channel."""

import asyncio
import logging
from contextlib import suppress

import av
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCDataChannel,
    RTCPeerConnection,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError
from pydantic_core import to_json

from antiphon_agents.errors import first_line
from antiphon_pipeline.session.playout import Pace

from ..errors import ApiError, Json
from ..realtime.call import Call, until_one_ends
from ..realtime.link import error_event
from .ice import Ice
from .tracks import SpeakerTrack, hear_without_delay, mono_audio

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 30
CHANNEL_SECONDS = 2
FAREWELL_SECONDS = 0.2
MOST_MEDIA_SECTIONS = 8
MOST_WAITING_EVENTS = 1000
LARGEST_BACKLOG_BYTES = 8 * 2**20


class WebRtcLink:
    pace = Pace(0.06)
    """The browser has a jitter buffer of its own, so this only has to feed the next packets."""
    largest_event_bytes = 2**18

    def __init__(self, ice: Ice) -> None:
        self.speaker = SpeakerTrack()
        self._ice = ice
        self._peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self._microphone: MediaStreamTrack | None = None
        self._channel: RTCDataChannel | None = None
        self._early_events: list[Json] = []
        self._inbox: asyncio.Queue[str | bytes] = asyncio.Queue()
        self._connected, self._has_channel, self._gone = (asyncio.Event() for _ in range(3))
        self._peer.on("connectionstatechange", self._follow_connection)
        self._peer.on("datachannel", self._take_channel)

    async def answer(self, offer: str) -> str:
        sections = offer.count("\nm=")
        if not offer.lstrip().startswith("v=") or not 0 < sections <= MOST_MEDIA_SECTIONS:
            raise _bad_offer(f"it must begin with v=0 and have 1 to {MOST_MEDIA_SECTIONS} m= lines")
        try:
            await self._peer.setRemoteDescription(RTCSessionDescription(offer.lstrip(), "offer"))
            self._choose_media()
            self._ice.direct(self._peer)
            await self._peer.setLocalDescription(await self._peer.createAnswer())
        except Exception as error:  # aiortc's parser fails with whatever it trips over
            await self.close()
            raise error if isinstance(error, ApiError) else _bad_offer(first_line(error)) from None
        return self._peer.localDescription.sdp

    def send(self, event: Json) -> None:
        if not self._channel:
            if len(self._early_events) < MOST_WAITING_EVENTS:
                self._early_events.append(event)
        elif self._channel.bufferedAmount > LARGEST_BACKLOG_BYTES:
            self._gone.set()
        elif self._channel.readyState == "open":
            try:
                self._channel.send(to_json(event).decode())
            except ValueError:
                message = f"A {event['type']} event was too large for the data channel."
                self._channel.send(
                    to_json(error_event(ApiError("event_too_large", message))).decode()
                )

    async def serve(self, call: Call) -> None:
        try:
            if await self._wait_for_caller(call):
                await call.run(self._read_events(call), self._read_audio(call), self._until_gone())
        except ApiError as error:
            self.send(error_event(error))
        except Exception:
            logger.exception("A call failed")
        finally:
            await asyncio.shield(self.close())

    async def close(self) -> None:
        if self._channel and not self._gone.is_set():
            await asyncio.sleep(FAREWELL_SECONDS)  # for the event that says why
        self.speaker.stop()
        await self._peer.close()

    def _choose_media(self) -> None:
        """The first audio section carries the call. Video and any others are declined."""
        transceivers = self._peer.getTransceivers()
        audio = next((t for t in transceivers if t.kind == "audio"), None)
        for transceiver in transceivers:
            transceiver.direction = "sendrecv" if transceiver is audio else "inactive"
        if audio:
            audio.sender.replaceTrack(self.speaker)
            hear_without_delay(audio.receiver)
            self._microphone = audio.receiver.track

    async def _wait_for_caller(self, call: Call) -> bool:
        """A greeting must not start before anyone can hear it, or read it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(CONNECT_SECONDS):
                await until_one_ends(self._connected.wait(), call.has_ended.wait())
            if self._peer.sctp and self._peer.connectionState == "connected":
                async with asyncio.timeout(CHANNEL_SECONDS):
                    await self._has_channel.wait()
        if self._peer.connectionState != "connected":
            logger.warning("A WebRTC call did not connect. Is UDP to this machine blocked?")
        return self._peer.connectionState == "connected"

    def _follow_connection(self) -> None:
        if self._peer.connectionState in ("failed", "closed"):
            self._gone.set()
        if self._peer.connectionState in ("connected", "failed", "closed"):
            self._connected.set()

    def _take_channel(self, channel: RTCDataChannel) -> None:
        if self._channel:
            channel.close()
            return
        self._channel = channel
        channel.on("message", self._take_message)
        channel.on("close", self._gone.set)
        self._has_channel.set()
        while self._early_events:
            self.send(self._early_events.pop(0))

    def _take_message(self, message: str | bytes) -> None:
        if self._inbox.qsize() < MOST_WAITING_EVENTS:
            self._inbox.put_nowait(message)
        else:
            self.send(
                error_event(ApiError("rate_limit_exceeded", "Too many events; one was lost."))
            )

    async def _read_events(self, call: Call) -> None:
        while True:
            await call.receive(await self._inbox.get())
            await asyncio.sleep(0)

    async def _read_audio(self, call: Call) -> None:
        with suppress(MediaStreamError):
            while self._microphone:
                frame = await self._microphone.recv()
                assert isinstance(frame, av.AudioFrame)
                await call.hear(mono_audio(frame))
        await self._until_gone()  # a caller with no microphone can still type and listen

    async def _until_gone(self) -> None:
        await self._gone.wait()


def _bad_offer(reason: str) -> ApiError:
    return ApiError("invalid_offer", f"The SDP offer cannot be used: {reason}.", "sdp")
