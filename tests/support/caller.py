"""A Realtime client for tests. It checks every event against the OpenAI SDK's own types."""

import asyncio
import base64
import json

import pydantic
from openai.types.realtime import RealtimeServerEvent

from antiphon_pipeline.audio.pcm import Decoder, Encoder, Encoding

from .fake_speech import silence, speech
from .virtual_time import now

SERVER_EVENT = pydantic.TypeAdapter(RealtimeServerEvent)
CHUNK_SECONDS = 0.02
TRANSCRIBED = "conversation.item.input_audio_transcription.completed"
AUDIO = "response.output_audio.delta"


class Caller:
    def __init__(self, transmit):
        self.transmit = transmit
        self.events = []
        self.encoding = Encoding.PCM
        self._read = 0

    def take(self, event):
        if not event["type"].startswith("antiphon."):
            SERVER_EVENT.validate_python(event)
        self.events.append(event | {"at": now()})

    async def send(self, kind, **fields):
        await self.transmit(json.dumps({"type": kind, **fields}))

    async def append(self, data):
        await self.send("input_audio_buffer.append", audio=base64.b64encode(data).decode())

    async def stream(self, audio, *, paced=True):
        encoder, due = Encoder(self.encoding), now()
        for chunk in audio.chunks(CHUNK_SECONDS):
            due += chunk.seconds
            await asyncio.sleep(due - now() if paced else 0)
            await self.append(encoder.encode(chunk))

    async def say(self, text):
        await self.stream(speech(text))

    async def pause(self, seconds):
        await self.stream(silence(seconds))

    async def next(self, kind, *, within=60, muted=False):
        """The next unread event of a kind. Meanwhile the microphone sends silence."""
        deadline = now() + within
        while now() < deadline:
            while self._read < len(self.events):
                self._read += 1
                if self.events[self._read - 1]["type"] == kind:
                    return self.events[self._read - 1]
            await (asyncio.sleep if muted else self.pause)(CHUNK_SECONDS)
        raise AssertionError(f"No {kind} came. The last events: {self.kinds[-12:]} {self.errors}")

    async def reply(self):
        """The text of the next response to end."""
        return text_of((await self.next("response.done"))["response"])

    async def add_text(self, text, role="user", **fields):
        item = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        await self.send("conversation.item.create", item=item, **fields)
        return (await self.next("conversation.item.done", muted=True))["item"]["id"]

    async def write(self, text, **response):
        await self.add_text(text)
        await self.send("response.create", response=response)

    async def update(self, **session):
        await self.send("session.update", session={"type": "realtime", **session})
        return (await self.next("session.updated", muted=True))["session"]

    async def detect_turns(self, detection):
        await self.update(audio={"input": {"turn_detection": detection}})

    async def refused(self, kind, **fields):
        await self.send(kind, **fields)
        return (await self.next("error", muted=True))["error"]

    def all(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def kinds(self):
        kinds = [event["type"] for event in self.events]
        return [kind for kind, before in zip(kinds, [None, *kinds], strict=False) if kind != before]

    @property
    def errors(self):
        return [event["error"] for event in self.all("error")]

    @property
    def failures(self):
        """Of responses and of transcripts, in order."""
        ended = (event.get("response", {}).get("status_details") or event for event in self.events)
        return [each["error"] for each in ended if each["type"].endswith("failed")]

    @property
    def turns(self):
        return [event["transcript"] for event in self.all(TRANSCRIBED)]

    @property
    def statuses(self):
        return [event["response"]["status"] for event in self.all("response.done")]

    @property
    def audio(self):
        data = b"".join(base64.b64decode(event["delta"]) for event in self.all(AUDIO))
        return Decoder(self.encoding).decode(data)


def text_of(response):
    parts = [part for item in response["output"] for part in item.get("content", [])]
    return " ".join(part.get("transcript", part.get("text")) for part in parts)
