"""A call over a WebSocket: JSON text frames, with audio inside them."""

import asyncio
import logging
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect
from pydantic_core import to_json

from antiphon_pipeline.session.playout import Pace

from ..auth import bearer_token
from ..errors import ApiError, Json
from ..realtime.commands import Replay
from ..realtime.link import error_event
from ..realtime.sideband import EventHandler

logger = logging.getLogger(__name__)

KEY_SUBPROTOCOL = "openai-insecure-api-key."
LARGEST_BACKLOG_BYTES = 8 * 2**20
FAREWELL_SECONDS = 2
NORMAL_CLOSURE = 1000
GOING_AWAY, POLICY_VIOLATION, INTERNAL_ERROR, TRY_AGAIN_LATER = 1001, 1008, 1011, 1013
CLOSE_CODES = {
    "session_expired": GOING_AWAY,
    "server_restarting": 1012,
    "beta_api_shape_disabled": 4000,
}
GONE = (WebSocketDisconnect, RuntimeError, OSError)


class WebSocketLink:
    pace = Pace(0.12)
    largest_event_bytes = 2**20
    """What common clients accept by default."""
    speaker = None

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._subprotocols: list[str] = [p.strip() for p in socket.scope.get("subprotocols", [])]
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._backlog_bytes, self._is_accepted = 0, False
        self._overflowed = asyncio.Event()

    @property
    def credential(self) -> str | None:
        """Browsers cannot set headers on a WebSocket, so theirs comes as a subprotocol."""
        keys = (
            p.removeprefix(KEY_SUBPROTOCOL)
            for p in self._subprotocols
            if p.startswith(KEY_SUBPROTOCOL)
        )
        return bearer_token(self._socket.headers.get("authorization")) or next(keys, None)

    @property
    def wants_beta(self) -> bool:
        asked = [self._socket.headers.get("openai-beta", ""), *self._subprotocols]
        return "realtime=v1" in asked or "openai-beta.realtime-v1" in asked

    def send(self, event: Json) -> None:
        if self._backlog_bytes > LARGEST_BACKLOG_BYTES:
            self._overflowed.set()
        else:
            self._outbox.put_nowait(text := to_json(event))
            self._backlog_bytes += len(text)

    async def serve(self, call: EventHandler) -> None:
        await self._accept()
        try:
            await call.run(self._read(call), self._write(), self._watch_backlog())
        except Replay:
            raise  # the socket goes on to another call
        except ApiError as error:
            await self._close_with(error)
        except Exception:
            logger.exception("A call failed")
            await self._close_with(ApiError("server_error", "The call failed.", status=500))
        else:
            await self._close(NORMAL_CLOSURE)

    async def refuse(self, error: ApiError) -> None:
        """A browser cannot read a failed handshake, so it gets the error as an event."""
        in_browser = bool(self._subprotocols) or error.code == "beta_api_shape_disabled"
        can_deny = "websocket.http.response" in self._socket.scope.get("extensions", {})
        if self._is_accepted or in_browser or not can_deny:
            await self._accept()
            await self._close_with(error)
        else:
            await self._socket.send_denial_response(error.response)

    async def _accept(self) -> None:
        if not self._is_accepted:
            self._is_accepted = True
            await self._socket.accept("realtime" if "realtime" in self._subprotocols else None)

    async def _read(self, call: EventHandler) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            text = message.get("text")
            await call.receive(message.get("bytes", b"") if text is None else text)
            await asyncio.sleep(0)  # a flood of events is no reason to keep other calls waiting

    async def _write(self) -> None:
        with suppress(*GONE):
            while True:
                text = await self._outbox.get()
                self._backlog_bytes -= len(text)
                await self._socket.send_text(text.decode())

    async def _watch_backlog(self) -> None:
        await self._overflowed.wait()
        logger.warning("Ending a call whose client has stopped reading.")

    async def _close_with(self, error: ApiError) -> None:
        by_status = {500: INTERNAL_ERROR, 503: TRY_AGAIN_LATER}.get(error.status, POLICY_VIOLATION)
        self.send(error_event(error))
        await self._close(CLOSE_CODES.get(error.code, by_status), error.code)

    async def _close(self, code: int, reason: str = "") -> None:
        with suppress(*GONE):
            async with asyncio.timeout(FAREWELL_SECONDS):
                while not self._outbox.empty():
                    await self._socket.send_text(self._outbox.get_nowait().decode())
                await self._socket.close(code, reason)
