"""Pipecat's and LiveKit's own Realtime clients, each run as a program in their own environment."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from tests.support.fake_speech import speech
from tests.support.needs import frameworks_python
from tests.support.servers import KEY, until

PROGRAMS = Path(__file__).with_name("frameworks")


@pytest.fixture
def greeting():
    return "Welcome in."


class Bot:
    def __init__(self, process):
        self.process, self.seen = process, defaultdict(list)

    async def read(self):
        async for line in self.process.stdout:
            kind, value = json.loads(line)
            self.seen[kind].append(value)

    def say(self, text):
        self.process.stdin.write(speech(text).samples.tobytes())

    async def until(self, kind, count):
        with suppress(TimeoutError):
            await until(lambda: len(self.seen[kind]) >= count or self.process.returncode, 60)
        assert len(self.seen[kind]) >= count, {**self.seen, "audio": len(self.seen["audio"])}

    async def ask(self, text):
        count = len(self.seen["reply"])
        self.say(text)
        await self.until("reply", count + 1)
        return self.seen["reply"][-1]


@asynccontextmanager
async def running(framework, gateway):
    program, pipe = PROGRAMS / f"with_{framework}.py", asyncio.subprocess.PIPE
    await gateway.gateway.ready()
    process = await asyncio.create_subprocess_exec(
        frameworks_python(), program, gateway.url, KEY, stdin=pipe, stdout=pipe
    )
    reading = asyncio.create_task((bot := Bot(process)).read())
    try:
        await bot.until("reply", 1)
        yield bot
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await asyncio.gather(process.wait(), reading)


@pytest.mark.parametrize("framework", ["pipecat", "livekit"])
async def test_a_greeting_a_turn_a_tool_an_interruption_and_a_failure(framework, gateway):
    async with running(framework, gateway) as bot:
        assert (await bot.ask("hello"), await bot.ask("weather")) == ("Hello.", "Sunny.")
        bot.say("story")
        await bot.until("audio", len(bot.seen["audio"]) + 30)
        bot.say("stop")
        await bot.until("reply", 5)
        assert not bot.seen["error"]
        assert (await bot.ask("break"), await bot.ask("stop")) == ("Sorry.", "Stopped.")
    greeting, _, _, _, stopped, *_ = bot.seen["reply"]
    assert (greeting, stopped, bot.seen["tool"]) == ("Welcome in.", "Stopped.", ["Paris"])
    assert bot.seen["transcript"][:4] == ["hello", "weather", "story", "stop"]
    assert len(bot.seen["error"]) == 1 and not bot.seen["complaint"]
    (thread,) = (await gateway.get("/api/v1/threads"))["data"]
    (story,) = [text for _, text in await gateway.history(thread["id"]) if text.startswith("One")]
    assert len(story.split()) < 60


@pytest.mark.parametrize("gateway", ["cascade"], indirect=True)
async def test_livekit_goes_on_with_its_conversation_when_it_reconnects(gateway):
    async with running("livekit", gateway) as bot:
        assert await bot.ask("hello") == "Hello."
        (call,) = gateway.gateway.call_registry.calls.values()
        call.hang_up()  # it replays its items as it does when it renews its session
        await bot.until("reconnected", 1)
        bot.seen["error"], bot.seen["complaint"] = [], []  # which were of the closed socket
        assert await bot.ask("stop") == "Stopped."
    assert bot.seen["reply"] == ["Welcome in.", "Hello.", "Stopped."]
    assert not bot.seen["error"] and not bot.seen["complaint"]
    (thread,) = (await gateway.get("/api/v1/threads"))["data"]
    said = [text for _, text in await gateway.history(thread["id"])]
    assert said == ["Welcome in.", "hello", "Known.", "Hello.", "stop", "Stopped."]
