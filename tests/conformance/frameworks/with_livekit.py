"""A stock LiveKit agent on `RealtimeModel`, given only a URL and a key."""

import asyncio
import logging
import sys
import time

import aiohttp
from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.voice import io
from livekit.plugins.openai.realtime import RealtimeModel
from pipe import RATE, microphone, report


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="test")
        self.chunks, self.closed = microphone(), asyncio.Event()

    async def __anext__(self):
        if not (chunk := await anext(self.chunks, None)):
            self.closed.set()
            raise StopAsyncIteration
        return rtc.AudioFrame(chunk, RATE, 1, len(chunk) // 2)


class Speaker(io.AudioOutput):
    """The gateway paces its audio, so each frame counts as played when it comes."""

    def __init__(self):
        super().__init__(label="test", capabilities=io.AudioOutputCapabilities(pause=False))
        self.seconds = 0

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self.seconds:
            self.on_playback_started(created_at=time.time())
        self.seconds += frame.duration
        report("audio")

    def flush(self):
        super().flush()
        self.finish(interrupted=False)

    def clear_buffer(self):
        self.finish(interrupted=True)

    def finish(self, interrupted):
        if seconds := self.seconds:
            self.seconds = 0
            self.on_playback_finished(playback_position=seconds, interrupted=interrupted)


class Desk(Agent):
    async def on_enter(self):
        self.realtime_llm_session.on("session_reconnected", lambda _: report("reconnected"))
        self.session.generate_reply(instructions="Greet the caller.")

    @function_tool
    async def get_weather(self, city: str) -> str:
        """The weather."""
        report("tool", city)
        return "Sun."


class Complaints(logging.Handler):
    """LiveKit only logs much of what it cannot follow."""

    def emit(self, record):
        report("complaint", record.getMessage())


def report_item(event):
    if event.item.type == "message" and event.item.text_content:
        report("reply" if event.item.role == "assistant" else "transcript", event.item.text_content)


async def main(url, key):
    logging.getLogger("livekit").addHandler(Complaints(logging.WARNING))
    async with aiohttp.ClientSession() as http:
        model = RealtimeModel(base_url=f"{url}/v1", api_key=key, http_session=http)
        never_pauses = {"interruption": {"resume_false_interruption": False}}
        session = AgentSession(llm=model, turn_handling=never_pauses)
        session.input.audio, session.output.audio = (listening := Microphone()), Speaker()
        session.on("conversation_item_added", report_item)
        session.on("error", lambda event: report("error", str(event.error.error)))
        await session.start(Desk(instructions="Help."))
        await listening.closed.wait()
        await session.aclose()


asyncio.run(main(*sys.argv[1:]))
