"""Asterisk's WebSocket channel: audio in binary messages, control in text."""

import re

from fastapi import APIRouter, WebSocket
from pydantic_core import from_json

from antiphon_agents import StorageError
from antiphon_pipeline.audio.pcm import Encoding

from ...errors import ApiError, Json
from ...network import source_of
from ..line import LineFault
from ..router import Busy
from ..socket_line import Outgoing, SocketLine
from ..steps import STREAM_SECONDS, Steps, Stream
from .dialplan import Dialplan

FORMATS = {
    "ulaw": (Encoding.PCMU, 8000),
    "alaw": (Encoding.PCMA, 8000),
    "slin": (Encoding.PCM, 8000),
    "slin16": (Encoding.PCM, 16_000),
    "slin24": (Encoding.PCM, 24_000),
}


class ChannelLine(SocketLine):
    _speaks_json = True

    async def _take(self, message: str | bytes) -> None:
        if isinstance(message, bytes):
            return await self._hear(message) if self._has_started else None
        match event := from_json(message) if message.startswith("{") else _read_plain(message):
            case {"event": "MEDIA_START"} if not self._has_started:
                self._begin(event.get("format", "ulaw"), speaks_json=message.startswith("{"))
            case {"event": "DTMF_END", "digit": digit}:
                self.on_key(str(digit))
            case {"event": "MEDIA_MARK_PROCESSED", "correlation_id": name}:
                self._marks.confirm(int(name))
        return None

    def _begin(self, name: str, *, speaks_json: bool) -> None:
        if name not in FORMATS:
            raise LineFault(f"its audio is {name!r:.40}. Dial with c(ulaw)")
        self.use(*FORMATS[name])
        self._speaks_json = self._marks.is_supported = speaks_json  # older versions have neither
        self._has_started = True

    def _media(self, data: bytes) -> bytes:
        return data

    def _mark(self, name: str) -> Json:
        return {"command": "MARK_MEDIA", "correlation_id": name}

    def _clear(self) -> Outgoing:
        return {"command": "FLUSH_MEDIA"} if self._speaks_json else "FLUSH_MEDIA"


def _read_plain(message: str) -> Json:
    return dict(re.findall(r" (\w+):(\S*)", message)) | {"event": message.partition(" ")[0]}


def channel_routes(dialplan: Dialplan, steps: Steps) -> APIRouter:
    router = APIRouter()

    async def admit(socket: WebSocket) -> Stream | None:
        query = socket.query_params
        await dialplan.authenticate(socket.headers, source_of(socket))
        if "token" in query:
            return await steps.redeem(query["token"])
        visit = steps.phone_router.visit(*dialplan.numbers(query))
        await steps.phone_router.reserve(visit, STREAM_SECONDS)
        return Stream(visit)

    @router.websocket("/phone/asterisk/stream")
    async def channel(socket: WebSocket) -> None:
        try:
            stream = await admit(socket)
        except (ApiError, Busy, StorageError):
            stream = None
        if stream:
            await steps.hold_socket(stream, ChannelLine(socket, can_transfer=bool(stream.call_key)))
        else:
            await socket.close()

    return router
