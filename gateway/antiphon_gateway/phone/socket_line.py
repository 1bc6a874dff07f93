"""A line over a WebSocket, to a far end that buffers our audio and plays it in its own time."""

import asyncio
import logging
from abc import abstractmethod
from contextlib import suppress

from fastapi import WebSocket
from pydantic_core import to_json

from antiphon_pipeline.audio.pcm import AudioSegment
from antiphon_pipeline.session.playout import Pace

from ..errors import Json
from ..realtime.call import until_one_ends
from ..transports.websocket import FAREWELL_SECONDS, GONE
from .jitter import FRAME_SECONDS
from .line import Line, LineFault
from .marks import Marks

logger = logging.getLogger(__name__)

START_SECONDS = 10
LARGEST_MESSAGE = 2**17
MOST_UNSENT_MESSAGES = 1000
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError)

Outgoing = Json | str | bytes


class SocketLine(Line):
    def __init__(self, socket: WebSocket, *, can_transfer: bool) -> None:
        super().__init__(can_transfer=can_transfer)
        self._socket, self._marks = socket, Marks(lambda name: self._send(self._mark(name)))
        self.pace = Pace(self.pace.lead_seconds, self._marks.unconfirmed_seconds)
        self._outbox: asyncio.Queue[Outgoing] = asyncio.Queue(MOST_UNSENT_MESSAGES)
        self._has_started = self._has_complained = False
        self._has_stopped = asyncio.Event()

    async def start(self) -> None:
        """Until the far end has said what it sends."""
        offered = self._socket.scope.get("subprotocols") or [None]
        await self._socket.accept(offered[0])
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                while not (self._has_started or self._has_stopped.is_set()):
                    await self._receive()
        if not self._has_started:
            raise LineFault("its stream never started")

    async def run(self) -> None:
        await until_one_ends(self._read(), self._write(), self._has_stopped.wait())

    async def close(self) -> None:
        with suppress(*GONE):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await self._socket.close()

    def play(self, audio: AudioSegment) -> None:
        """In whole frames, since some far ends drop the rest of a message."""
        super().play(audio)
        if frames := len(self._unsent) // len(self._silent_frame):
            size = frames * len(self._silent_frame)
            self._send(self._media(bytes(self._unsent[:size])))
            del self._unsent[:size]
            self._marks.note_sent(frames * FRAME_SECONDS)

    def clear(self) -> None:
        super().clear()
        self._marks.clear()
        self._send(self._clear())

    async def drain(self) -> None:
        self._marks.mark()
        while self._marks.unconfirmed_seconds():
            await asyncio.sleep(FRAME_SECONDS)
        await super().drain()

    @abstractmethod
    async def _take(self, message: str | bytes) -> None: ...

    @abstractmethod
    def _media(self, data: bytes) -> Outgoing: ...

    @abstractmethod
    def _mark(self, name: str) -> Outgoing: ...

    @abstractmethod
    def _clear(self) -> Outgoing: ...

    def _send(self, message: Outgoing) -> None:
        try:
            self._outbox.put_nowait(message)
        except asyncio.QueueFull:  # the far end has stopped reading
            self._has_stopped.set()

    async def _read(self) -> None:
        while not self._has_stopped.is_set():
            await self._receive()

    async def _receive(self) -> None:
        received = await self._socket.receive()
        message = received.get("text") or received.get("bytes") or b""
        if received["type"] != "websocket.receive":
            return self._has_stopped.set()
        if len(message) > LARGEST_MESSAGE:
            raise LineFault(f"it sent a message of over {LARGEST_MESSAGE:,} bytes")
        try:
            await self._take(message)
            self.alive_at = self._clock()
        except MALFORMED as error:
            if not self._has_complained:
                logger.warning("Ignoring malformed messages in a phone call: %.80r", error)
            self._has_complained = True
        return await asyncio.sleep(0)

    async def _write(self) -> None:
        with suppress(*GONE):
            while message := await self._outbox.get():
                if isinstance(message, bytes):
                    await self._socket.send_bytes(message)
                else:
                    text = message if isinstance(message, str) else to_json(message).decode()
                    await self._socket.send_text(text)
