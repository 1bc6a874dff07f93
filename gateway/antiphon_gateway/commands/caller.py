"""The caller's end of a call over a WebSocket."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Self

from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.client import ClientConnection

from antiphon_agents import AntiphonError
from antiphon_pipeline.audio.pcm import AudioSegment, Decoder, Encoder, Encoding

from ..errors import Json

Listen = Callable[[Json], None]
"""Takes each event. One with audio has it decoded, under `sound`."""

RATE = Encoding.PCM.rate
CHECK_SECONDS = 0.02


class CallEnded(AntiphonError):
    def __init__(self, reason: str, *, is_a_failure: bool = True) -> None:
        super().__init__(reason)
        self.is_a_failure = is_a_failure


class Caller:
    def __init__(self, socket: ClientConnection, listen: Listen) -> None:
        self.call_id, self.thread_id = "", ""
        self.is_in_turn = self.is_being_answered = False
        self.clock = asyncio.get_running_loop().time
        self.last_event_at = self.clock()
        self._socket, self._listen = socket, listen
        self._encoder = Encoder(Encoding.PCM)
        self._has_pong, self._last_error = False, ""
        self._end: CallEnded | None = None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Self]:
        """Any greeting has begun by then, since the pong comes after it."""
        reading = asyncio.create_task(self._read())
        try:
            await self.send("antiphon.ping")
            await self.until(lambda: self._has_pong)
            yield self
        finally:
            reading.cancel()
            with suppress(asyncio.CancelledError):
                await reading

    async def send(self, kind: str, **fields: object) -> None:
        with suppress(ConnectionClosed):  # `until` reports it, with the reason
            await self._socket.send(json.dumps({"type": kind, **fields}))

    async def append(self, audio: AudioSegment) -> None:
        data = base64.b64encode(self._encoder.encode(audio)).decode()
        await self.send("input_audio_buffer.append", audio=data)

    async def until(self, condition: Callable[[], object]) -> None:
        """Raises CallEnded."""
        while not condition():
            if self._end:
                raise self._end
            await asyncio.sleep(CHECK_SECONDS)

    async def _read(self) -> None:
        try:
            with suppress(ConnectionClosed):
                async for text in self._socket:
                    self._follow(event := json.loads(text))
                    self._listen(event)
        finally:
            if self._socket.close_code == CloseCode.NORMAL_CLOSURE:
                self._end = CallEnded("The other side hung up.", is_a_failure=False)
            else:
                is_explained = self._socket.close_reason and self._last_error
                self._end = CallEnded(is_explained or "The connection was lost.")

    def _follow(self, event: Json) -> None:
        self.last_event_at = self.clock()
        match event["type"]:
            case "session.created":
                self.thread_id = event["session"]["antiphon"]["thread_id"]
            case "antiphon.call.started":
                self.call_id = event["call_id"]
            case "antiphon.pong":
                self._has_pong = True
            case "error":
                self._last_error = event["error"]["message"]
            case "input_audio_buffer.speech_started" | "input_audio_buffer.speech_stopped" as kind:
                self.is_in_turn = kind.endswith("started")
            case "response.created" | "response.done" as kind:
                self.is_being_answered = kind.endswith("created")
            case "response.output_audio.delta":
                event["sound"] = Decoder(Encoding.PCM).decode(base64.b64decode(event["delta"]))
