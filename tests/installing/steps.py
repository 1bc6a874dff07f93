"""What the tests of a built package share."""

import subprocess
import sys
from pathlib import Path

from tests.support.sdk import sdk_call

PROJECT = Path(__file__).parents[2]
QUESTION = "What is the capital of France?"


def build_wheel(folder):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=PROJECT, check=True)
    return next(folder.glob("*.whl"))


async def check_it_answers_aloud(process, question):
    """`question` is QUESTION in PCM."""
    async with sdk_call(process.url, process.key, max_output_tokens=30) as caller:
        await caller.detect_turns(None)
        await caller.append(question)
        await caller.send("input_audio_buffer.commit")
        await caller.send("response.create")
        assert await caller.reply()
    assert "capital" in caller.turns[0]
    assert caller.audio.waveform.std() > 0.02
