"""OpenAI's Python SDK, unchanged, against the whole embedded stack."""

import asyncio
import base64
import json
import subprocess
import sys
import zipfile
from contextlib import asynccontextmanager
from pathlib import Path

import openai

from antiphon_pipeline.speech.base import LONGEST_TRANSCRIPTION_SECONDS, RATE, Hints
from benchmarks.words import word_errors, words
from tests.support import needs
from tests.support.caller import Caller
from tests.support.process import serve_command

PROJECT = Path(__file__).parents[2]


@asynccontextmanager
async def sdk_call(served):
    async with openai.AsyncOpenAI(base_url=f"{served.url}/v1", api_key=served.key) as operator:
        session = {"type": "realtime", "max_output_tokens": 30}
        secret = await operator.realtime.client_secrets.create(session=session)
        client = operator.with_options(api_key=secret.value)
        async with client.realtime.connect(model="gpt-realtime") as connection:
            caller = Caller(lambda text: connection.send(json.loads(text)))

            async def read():
                async for event in connection:
                    caller.take(event.to_dict())

            reading = asyncio.create_task(read())
            yield caller
            reading.cancel()


async def test_a_recorded_caller_is_understood_and_answered_aloud(served, speech):
    clip = needs.clip("01cefd6f_03")
    async with sdk_call(served) as caller:
        await caller.stream(clip.audio)
        reply = await caller.reply()
    assert caller.turns == ["I would like to reset my password."]
    pieces = caller.audio.resampled(RATE).chunks(LONGEST_TRANSCRIPTION_SECONDS)
    heard = " ".join([(await speech.transcriber.transcribe(p, Hints(), 0)).text for p in pieces])
    assert word_errors(reply, heard) <= len(words(reply)) * 0.25 > 0, (reply, heard)


async def test_a_built_wheel_serves_a_call_with_no_network(served, speech, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    await asyncio.to_thread(subprocess.run, build, cwd=PROJECT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    command = [sys.executable, "-m", "antiphon_gateway"]  # the working folder comes first
    question = await speech.default_voice.synthesize("What is the capital of France?", 1, 0)
    with serve_command(command, tmp_path, HF_HUB_OFFLINE="1") as process:
        async with sdk_call(process) as caller:
            await caller.detect_turns(None)
            audio = base64.b64encode(question.samples.tobytes()).decode()
            await caller.send("input_audio_buffer.append", audio=audio)
            await caller.send("input_audio_buffer.commit")
            await caller.send("response.create")
            assert await caller.reply()
    assert "capital" in caller.turns[0]
    assert caller.audio.waveform.std() > 0.02
    assert (tmp_path / "antiphon_web/static/index.html").exists()
