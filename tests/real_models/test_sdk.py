"""OpenAI's Python SDK, unchanged, against the whole embedded stack."""

import asyncio
import sys
import zipfile

import openai

from antiphon_pipeline.speech.base import LONGEST_TRANSCRIPTION_SECONDS, RATE, Hints
from benchmarks.words import word_errors, words
from tests.installing.steps import QUESTION, build_wheel, check_it_answers_aloud
from tests.support import needs
from tests.support.process import serve_command
from tests.support.sdk import sdk_call


async def test_a_recorded_caller_is_understood_and_answered_aloud(served, speech):
    clip = needs.clip("01cefd6f_03")
    async with sdk_call(served.url, served.key, max_output_tokens=30) as caller:
        await caller.stream(clip.audio)
        reply = await caller.reply()
    assert caller.turns == ["I would like to reset my password."]
    pieces = caller.audio.resampled(RATE).chunks(LONGEST_TRANSCRIPTION_SECONDS)
    heard = " ".join([(await speech.transcriber.transcribe(p, Hints(), 0)).text for p in pieces])
    assert word_errors(reply, heard) <= len(words(reply)) * 0.25 > 0, (reply, heard)


async def test_a_built_wheel_serves_a_call_with_no_network(served, speech, tmp_path):
    zipfile.ZipFile(await asyncio.to_thread(build_wheel, tmp_path)).extractall(tmp_path)
    command = [sys.executable, "-m", "antiphon_gateway"]  # the working folder comes first
    question = await speech.default_voice.synthesize(QUESTION, 1, 0)
    with serve_command(command, tmp_path, HF_HUB_OFFLINE="1") as process:
        await check_it_answers_aloud(process, question.samples.tobytes())
    assert (tmp_path / "antiphon_web/static/index.html").exists()


async def test_the_audio_routes(served):
    async with openai.AsyncOpenAI(base_url=f"{served.url}/v1", api_key=served.key) as sdk:
        said = "The weather is lovely today."
        spoken = await sdk.audio.speech.create(input=said, model="tts", voice="alloy")
        for file, text in [
            (spoken.content, "weather"),
            (needs.clip("01cefd6f_03").file, "password"),
        ]:
            assert text in (await sdk.audio.transcriptions.create(file=file, model="stt")).text
