"""A carrier's stream of a call."""

import base64
import logging

from fastapi import APIRouter, WebSocket
from pydantic_core import from_json

from ...errors import Json
from ..line import LineFault
from ..socket_line import SocketLine
from ..steps import Steps
from .base import Carrier

logger = logging.getLogger(__name__)

MULAW_NAMES = ("audio/x-mulaw", "pcmu")


class CarrierLine(SocketLine):
    def __init__(self, socket: WebSocket, carrier: Carrier) -> None:
        super().__init__(socket, can_transfer=True)
        self._carrier, self._stream = carrier, Json()

    async def _take(self, message: str | bytes) -> None:
        match event := from_json(message):
            case {"event": "media", "media": media} if self._has_started:
                if media.get("track", "inbound").startswith("inbound"):
                    number = int(media["chunk"]) if "chunk" in media else None
                    await self._hear(base64.b64decode(media["payload"]), number)
            case {"event": "mark", "mark": {"name": name}} | {
                "event": "playedStream",
                "name": name,
            }:
                self._marks.confirm(int(name))
            case {"event": "dtmf", "dtmf": {"digit": digit}}:
                self.on_key(str(digit))
            case {"event": "start"} if not self._has_started:
                self._stream, encoding = self._carrier.read_start(event)
                if encoding.lower().partition(";")[0] not in MULAW_NAMES:
                    raise LineFault(f"its audio is {encoding!r:.40}, and we asked for mu-law")
                self._has_started = True
            case {"event": "stop"}:
                self._has_stopped.set()
            case {"event": "error"}:
                logger.warning("%s reports an error: %.200r", self._carrier.name.title(), message)

    def _media(self, data: bytes) -> Json:
        return self._carrier.media(self._stream, base64.b64encode(data).decode())

    def _mark(self, name: str) -> Json:
        return self._carrier.mark(self._stream, name)

    def _clear(self) -> Json:
        return self._carrier.clear(self._stream)


def stream_routes(carrier: Carrier, steps: Steps) -> APIRouter:
    router = APIRouter()

    @router.websocket(f"/phone/{carrier.name}/stream/{{token}}")
    async def stream(socket: WebSocket, token: str) -> None:
        if carrier.secret and (redeemed := await steps.redeem(token)):
            await steps.hold_socket(redeemed, CarrierLine(socket, carrier))
        else:
            await socket.close()

    return router
