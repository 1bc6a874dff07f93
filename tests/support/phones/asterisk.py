"""A simulated Asterisk that follows the dialplan in docs/asterisk.md."""

import asyncio
import base64
import json
import struct
import uuid
from contextlib import closing, suppress

import websockets

from antiphon_pipeline.audio.pcm import Encoding

from ..servers import KEY
from .handset import Handset


def basic(password):
    return {"Authorization": f"Basic {base64.b64encode(f'asterisk:{password}'.encode()).decode()}"}


class Dialplan(Handset):
    def __init__(self, client, *, asks=True, **options):
        """Unless it `asks` for steps, it just dials the gateway."""
        super().__init__(client, **options)
        self._asks, self._call_id = asks, uuid.uuid4().hex

    async def _curl(self, path, **fields):
        form, path = {"Call": self._call_id, **fields}, f"/phone/asterisk{path}"
        response = await self.client.request("POST", path, None, basic(KEY), data=form)
        return response.raise_for_status().text.partition(":")[::2]

    async def _call(self):
        if not self._asks:
            await self._dial(None)
            self.ending = "hangup"
            return
        verb, value = await self._curl("", From=self.caller, To=self.dialled)
        while verb in ("talk", "dial") and not self.ending:
            if verb == "talk":
                await self._dial(value)
                verb, value = await self._curl("/next")
            else:
                self.transfers.append(value)
                status = {"answered": "ANSWER", "busy": "BUSY"}[self.dial_status]
                verb, value = await self._curl("/dialled", Status=status)
        self.ending = self.ending or verb


class AudioSocket(Dialplan):
    encoding = Encoding.PCM

    async def press(self, keys):
        for key in keys:
            self.write(0x03, key.encode())

    async def hang_up(self):
        self.ending = "hangup"
        self.write(0x00, b"")

    def write(self, kind, payload):
        self.writer.write(struct.pack("!BH", kind, len(payload)) + payload)

    async def _dial(self, token):
        port = self.client.gateway.phone.audiosocket.sockets[0].getsockname()[1]
        reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(self.writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            self.write(0x01, (uuid.UUID(token) if token else uuid.uuid4()).bytes)
            await self._converse(self._read(reader))

    async def _read(self, reader):
        while True:
            async with asyncio.timeout(2):
                header = await reader.readexactly(3)  # as Asterisk does
            if header == bytes(3):
                return
            assert header == struct.pack("!BH", 0x10, 320)
            self._receive(await reader.readexactly(320))

    async def _transmit(self, data):
        self.write(0x10, data)


class ChanWebSocket(Dialplan):
    speaks_json = True

    async def press(self, keys):
        for key in keys:
            await self.send("DTMF_END", digit=key)

    async def hang_up(self):
        self.ending = "hangup"
        await self.socket.close()

    async def send(self, kind, **fields):
        plain = " ".join([kind, *(f"{name}:{value}" for name, value in fields.items())])
        await self.socket.send(json.dumps({"event": kind, **fields}) if self.speaks_json else plain)

    def connect(self, query, password=KEY):
        url = f"{self.client.url.replace('http', 'ws')}/phone/asterisk/stream?{query}"
        headers = basic(password)
        return websockets.connect(
            url, additional_headers=headers, subprotocols=["media"], proxy=None
        )

    async def _dial(self, token):
        numbers = f"From={self.caller}&To={self.dialled}".replace("+", "%2B")
        async with self.connect(f"token={token}" if token else numbers) as self.socket:
            assert self.socket.subprotocol == "media"
            await self.send("MEDIA_START", connection_id="c", format="ulaw", optimal_frame_size=160)
            await self._converse(self._read())

    async def _read(self):
        with suppress(websockets.ConnectionClosed):
            async for message in self.socket:
                if isinstance(message, bytes):
                    assert len(message) % 160 == 0
                    self._receive(message)
                    continue
                command = json.loads(message) if self.speaks_json else {"command": message}
                if command["command"] == "MARK_MEDIA":
                    self._mark(command["correlation_id"])
                else:
                    assert command["command"] == "FLUSH_MEDIA"
                    self._clear()

    async def _transmit(self, data):
        await self.socket.send(data)

    async def _confirm(self, name):
        await self.send("MEDIA_MARK_PROCESSED", correlation_id=name)


class OlderChanWebSocket(ChanWebSocket):
    speaks_json = False
