"""SIP messages over UDP and TCP."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

from aiosipua import SipMessage, SipRequest, SipResponse

from ...network import (
    Address,
    bind_udp,
    cannot_listen,
    listen,
    receive_datagrams,
    send_datagram,
    write_or_drop,
)

# The parser warns of every odd message, and of each head whose body is still to be read.
logging.getLogger("aiosipua.message").setLevel(logging.ERROR)

SETTING = "ANTIPHON_SIP_LISTEN"
REQUIRED_HEADERS = ("via", "from", "to", "call-id", "cseq")
LARGEST_MESSAGE = 2**16
CONNECT_SECONDS, STRANGER_SECONDS = 5, 32
MOST_STRANGERS = 200
"""Connections from outside the allow-list that have not made a call."""

Message = SipRequest | SipResponse
Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


@dataclass(frozen=True)
class Peer:
    host: str
    port: int
    transport: str = "UDP"


class Wire:
    def __init__(
        self, take: Callable[[Message, Peer], None], is_known: Callable[[str], bool], spawn: Spawn
    ) -> None:
        self._take, self._is_known, self._spawn = take, is_known, spawn
        self._writers: dict[Peer, asyncio.StreamWriter] = {}
        self._strangers: dict[Peer, asyncio.TimerHandle] = {}

    async def open(self, host: str, port: int) -> None:
        listener = listen(host, port, SETTING)
        self.host, self.port = listener.getsockname()[:2]
        try:
            self._udp = await receive_datagrams(bind_udp(self.host, self.port), self._take_datagram)
        except OSError as error:
            listener.close()
            raise cannot_listen(host, self.port, error, SETTING) from error
        self._server = await asyncio.start_server(self._accept, sock=listener)

    def close(self) -> None:
        self._server.close()
        self._udp.close()
        for writer in self._writers.values():
            writer.close()

    def send(self, message: Message | bytes, peer: Peer) -> None:
        """What cannot be sent is lost, as it might be on the way."""
        if peer.transport == "UDP":
            send_datagram(self._udp, bytes(message), (peer.host, peer.port))
        elif writer := self._writers.get(peer):
            write_or_drop(writer, bytes(message), LARGEST_MESSAGE)

    def trust(self, peer: Peer) -> None:
        if timer := self._strangers.pop(peer, None):
            timer.cancel()

    def is_open(self, peer: Peer) -> bool:
        return peer.transport == "UDP" or peer in self._writers

    async def reach(self, peer: Peer, port: int) -> Peer:
        """If its connection has closed, open one to `port`. Raises OSError."""
        if self.is_open(peer):
            return peer
        if (peer := replace(peer, port=port)) not in self._writers:
            async with asyncio.timeout(CONNECT_SECONDS):
                reader, self._writers[peer] = await asyncio.open_connection(peer.host, port)
            self._spawn(self._read(reader, self._writers[peer], peer, is_server=False))
        return peer

    def _take_datagram(self, data: bytes, source: Address) -> None:
        with suppress(ValueError):
            self._deliver(SipMessage.parse(data.lstrip()), Peer(*source))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host, port = (writer.get_extra_info("peername") or ("", 0))[:2]
        peer = Peer(host, port, "TCP")
        if not self._is_known(host):
            if len(self._strangers) >= MOST_STRANGERS:
                return writer.close()
            self._strangers[peer] = asyncio.get_running_loop().call_later(
                STRANGER_SECONDS, writer.close
            )
        self._writers[peer] = writer
        self._spawn(self._read(reader, writer, peer, is_server=True))
        return None

    async def _read(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        peer: Peer,
        *,
        is_server: bool,
    ) -> None:
        """After a message that cannot be read, the next cannot be found."""
        broken = ValueError, OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError
        try:
            with closing(writer), suppress(*broken):
                while True:
                    if not (head := (await reader.readuntil(b"\r\n\r\n")).lstrip()):
                        self.send(b"\r\n" * is_server, peer)  # a keep-alive, which servers answer
                    elif (message := SipMessage.parse(head)).content_length <= LARGEST_MESSAGE:
                        message.body = await reader.readexactly(message.content_length)
                        self._deliver(message, peer)
                    else:
                        return
                    await asyncio.sleep(0)
        finally:
            self.trust(peer)
            if self._writers.get(peer) is writer:
                del self._writers[peer]

    def _deliver(self, message: Message, peer: Peer) -> None:
        if not (all(map(message.get_header, REQUIRED_HEADERS)) and message.cseq):
            return
        if isinstance(message, SipRequest):
            top, *others = message.via
            top.received = peer.host
            if "rport" in top.params:
                top.rport = str(peer.port)
            message.via = [top, *others]
        self._take(message, peer)
