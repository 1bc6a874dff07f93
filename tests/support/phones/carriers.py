"""Simulated carriers. They sign with the carriers' own SDKs, and carry out the XML they get."""

import base64
import itertools
import json
import os
import time
import uuid
from contextlib import suppress
from urllib.parse import urlencode
from xml.etree import ElementTree

import websockets
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from plivo.utils.signature_v3 import construct_post_url, get_signature_v3
from twilio.request_validator import RequestValidator

from .handset import Handset

TOKEN = "carrier-token"
TELNYX_KEY = Ed25519PrivateKey.generate()
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def configure_carriers():
    public = base64.b64encode(TELNYX_KEY.public_key().public_bytes_raw()).decode()
    os.environ.update(TWILIO_AUTH_TOKEN=TOKEN, PLIVO_AUTH_TOKEN=TOKEN, TELNYX_PUBLIC_KEY=public)


class Twilio(Handset):
    name, call_field, status_field = "twilio", "CallSid", "DialCallStatus"
    sending = {"media", "mark", "clear"}
    stream = {"streamSid": "MZ1"}

    def __init__(self, client, *, public_url=None, first_url=None, **options):
        super().__init__(client, **options)
        self.public_url = public_url or client.url
        self.first_url = first_url or f"{self.public_url}/phone/{self.name}"
        self._call_id, self._chunks = uuid.uuid4().hex, itertools.count(1)

    def form(self, **more):
        return {self.call_field: self._call_id, "From": self.caller, "To": self.dialled} | more

    def sign(self, url, form):
        return {"X-Twilio-Signature": RequestValidator(TOKEN).compute_signature(url, form)}

    async def post(self, url, form, headers=None):
        headers = FORM | (self.sign(url, form) if headers is None else headers)
        path = url.removeprefix(self.public_url)
        return await self.client.request("POST", path, None, headers, content=urlencode(form))

    async def fetch(self, url, **more):
        response = (await self.post(url, self.form(**more))).raise_for_status()
        assert response.headers["content-type"].startswith("text/xml")
        return list(ElementTree.fromstring(response.content))

    def stream_url(self, verb):
        assert verb.tag == "Connect"
        return verb.find("Stream").get("url")

    def connect(self, url):
        public = self.public_url.replace("http", "ws")
        assert url.startswith(public)
        return websockets.connect(
            url.replace(public, self.client.url.replace("http", "ws")), proxy=None
        )

    async def press(self, keys):
        for key in keys:
            await self.send("dtmf", dtmf={"track": "inbound_track", "digit": key})

    async def hang_up(self):
        self.ending = "hangup"
        await self.send("stop", stop={})

    async def send(self, kind, **fields):
        await self.socket.send(json.dumps({"event": kind, **self.stream, **fields}))

    async def _call(self):
        verbs = await self.fetch(self.first_url)
        while verbs and not self.ending:
            verb = verbs.pop(0)
            if verb.tag == "Redirect":
                verbs = await self.fetch(verb.text)
            elif verb.tag == "Dial":
                self.transfers.append(verb[0].text)
                status = self.dial_status.replace("answered", "completed")
                verbs = await self.fetch(verb.get("action"), **{self.status_field: status})
            elif verb.tag in ("Hangup", "Reject"):
                self.ending = verb.get("reason", "hangup")
            else:
                async with self.connect(self.stream_url(verb)) as self.socket:
                    await self._start()
                    await self._converse(self._read())

    async def _start(self):
        await self.send("connected", protocol="Call", version="1.0.0")
        media = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        await self.send("start", start={**self.stream, "mediaFormat": media})

    async def _read(self):
        with suppress(websockets.ConnectionClosed):
            async for text in self.socket:
                await self._take(json.loads(text))

    async def _take(self, event):
        assert event["event"] in self.sending and event.get("streamSid") == self.stream.get(
            "streamSid"
        )
        if "media" in event:
            data = base64.b64decode(event["media"]["payload"])
            assert len(data) >= 160
            self._receive(data)
        elif event["event"] in ("mark", "checkpoint"):
            self._mark(event.get("mark", event)["name"])
        else:
            for name in self._clear():
                await self._confirm(name)

    async def _transmit(self, data):
        media = {"track": "inbound", "chunk": str(next(self._chunks))}
        await self.send("media", media=media | {"payload": base64.b64encode(data).decode()})

    async def _confirm(self, name):
        await self.send("mark", mark={"name": name})


class Telnyx(Twilio):
    """It sends every fifth chunk late."""

    name, stream, held_back = "telnyx", {"stream_id": "32de"}, None

    def sign(self, url, form, age=0):
        sent_at = str(int(time.time()) - age)
        signature = base64.b64encode(TELNYX_KEY.sign(f"{sent_at}|{urlencode(form)}".encode()))
        return {"telnyx-timestamp": sent_at, "telnyx-signature-ed25519": signature.decode()}

    def stream_url(self, verb):
        assert verb.find("Stream").get("bidirectionalMode") == "rtp"
        return super().stream_url(verb)

    async def send(self, kind, **fields):
        if kind == "media" and int(fields["media"]["chunk"]) % 5 == 0:
            self.held_back = fields
            return
        await super().send(kind, **fields)
        if kind == "media" and (late := self.held_back):
            self.held_back = None
            await super().send(kind, **late)

    async def _start(self):
        await self.send("connected", version="1.0.0")
        await self.send("start", start={"media_format": {"encoding": "PCMU", "sample_rate": 8000}})


class Plivo(Twilio):
    name, call_field, status_field = "plivo", "CallUUID", "DialStatus"
    sending = {"playAudio", "checkpoint", "clearAudio"}
    stream = {"streamId": "20170ada"}

    def form(self, **more):
        return super().form(From=self.caller.lstrip("+"), To=self.dialled.lstrip("+"), **more)

    def sign(self, url, form):
        signature = get_signature_v3(TOKEN.encode(), construct_post_url(url, form).decode(), "77")
        both = f"b2xkZXI=,{signature.decode()}"
        return {"X-Plivo-Signature-V3": both, "X-Plivo-Signature-V3-Nonce": "77"}

    def stream_url(self, verb):
        assert verb.get("bidirectional") == verb.get("keepCallAlive") == "true"
        return verb.text

    async def hang_up(self):
        self.ending = "hangup"
        await self.socket.close()

    async def _take(self, event):
        if event["event"] == "playAudio":
            assert (event["media"]["contentType"], event["media"]["sampleRate"]) == (
                "audio/x-mulaw",
                8000,
            )
        else:
            assert event["streamId"] == self.stream["streamId"]
        await super()._take(event)

    async def _confirm(self, name):
        await self.send("playedStream", name=name)
