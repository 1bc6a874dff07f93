"""One WebSocket to the upstream server."""

import asyncio
import functools
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from pydantic_core import from_json, to_json
from websockets import (
    ClientConnection,
    ConnectionClosed,
    InvalidStatus,
    WebSocketException,
    broadcast,
)
from websockets.asyncio.client import connect

from antiphon_agents import AntiphonError
from antiphon_agents.errors import first_line
from antiphon_agents.realtime.upstream import Upstream

logger = logging.getLogger(__name__)

Json = dict[str, Any]
Send = Callable[..., None]
"""Takes an event's type, and its fields as keywords."""

HANDSHAKE_SECONDS = 5
PING_SECONDS = 5
LARGEST_EVENT_BYTES = 16 * 2**20
UNSENT_BYTES = 2**20
"""16 s of audio. Pings find a dead connection sooner, so it never holds up a live caller."""
LASTING_CODES = ("invalid_api_key", "insufficient_quota", "model_not_found")


class Lost(AntiphonError):
    def __init__(self, reason: str, *, is_lasting: bool = False) -> None:
        super().__init__(reason)
        self.is_lasting = is_lasting


class Connection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self._why_dropped = socket, ""

    def send(self, kind: str, **fields: Any) -> None:
        """Without waiting, so whoever sends much calls `drain`."""
        broadcast([self._socket], to_json({"type": kind, **fields}), text=True)

    async def drain(self) -> None:
        with suppress(OSError):
            await self._socket.drain()

    async def receive(self) -> Json:
        try:
            event = from_json(await self._socket.recv(decode=False))
        except ConnectionClosed:
            if self._why_dropped:
                raise Lost(self._why_dropped) from None
            raise
        if not (isinstance(event, dict) and "type" in event):
            raise ValueError("it sent something that is no event")
        return event

    async def expect(self, *kinds: str, seconds: float = HANDSHAKE_SECONDS) -> Json:
        """The next event of these kinds, or the next error."""
        async with asyncio.timeout(seconds):
            while (event := await self.receive())["type"] not in (*kinds, "error"):
                pass
        return event

    def drop(self, reason: str) -> None:
        self._why_dropped = reason
        self._socket.transport.abort()


@asynccontextmanager
async def open_connection(upstream: Upstream, url: httpx2.URL) -> AsyncIterator[Connection]:
    """Raises Lost when it cannot be had, or ends."""
    try:
        async with connect(
            str(url),
            additional_headers=upstream.headers,
            ssl=await asyncio.to_thread(_tls) if url.scheme == "wss" else None,
            proxy=True if url.scheme == "wss" else None,
            compression=None,
            open_timeout=HANDSHAKE_SECONDS,
            ping_interval=PING_SECONDS,
            ping_timeout=PING_SECONDS,
            close_timeout=1,
            max_size=LARGEST_EVENT_BYTES,
            write_limit=UNSENT_BYTES,
        ) as socket:
            yield Connection(socket)
    except InvalidStatus as error:
        status = error.response.status_code
        raise Lost(f"it answered {status}", is_lasting=status in (400, 401, 403, 404)) from None
    except (WebSocketException, OSError, ValueError) as error:
        raise Lost(upstream.redact(first_line(error))) from None


def refusal(upstream: Upstream, event: Json) -> Lost:
    error = event.get("error") or {}
    is_lasting = error.get("type") == "invalid_request_error" or error.get("code") in LASTING_CODES
    return Lost(describe(upstream, error), is_lasting=is_lasting)


def describe(upstream: Upstream, error: Json) -> str:
    """For the log only: it may quote the agent's instructions."""
    if error.get("code") == "invalid_api_key":  # whose message quotes a part of the key
        return "it refused OPENAI_API_KEY"
    return upstream.redact(f"{error.get('code') or error.get('type')}: {error.get('message')}")


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
