"""A file that is transcribed while somebody is calling."""

import asyncio

import pytest

from antiphon_pipeline.speech.base import RATE
from antiphon_pipeline.speech.priority_gate import LONGEST_WAIT_SECONDS
from antiphon_pipeline.speech.whole import transcribe_file
from tests.support.caller import AUDIO
from tests.support.fake_speech import silence, speech, together
from tests.support.line import open_line

pytestmark = pytest.mark.virtual_time

FILE = together(speech("yes"), silence(3), speech("stop")).resampled(RATE).waveform


async def test_a_file_waits_until_the_reply_has_begun():
    async with open_line() as line:
        await line.say("one two")
        transcribing = asyncio.create_task(transcribe_file(line.speech, FILE))
        await line.say("three four five six")
        await line.next(AUDIO)
        assert not transcribing.done()
        assert await transcribing == "yes stop"


async def test_a_file_does_not_wait_for_ever():
    async with open_line() as line:
        await line.say("one two")
        transcribing = asyncio.create_task(transcribe_file(line.speech, FILE))
        await line.say("one two three " * 2 * LONGEST_WAIT_SECONDS)
        assert transcribing.result() == "yes stop"
