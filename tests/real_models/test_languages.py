"""Multilingual Whisper with recorded people. The voices are fakes, one for each language."""

import asyncio
import dataclasses

import pytest

from antiphon_agents import transcribe
from antiphon_agents.cores import usable_cores
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.speech.loading import MULTILINGUAL_STT, SpeechChoice, load_speech
from tests.support import needs
from tests.support.fake_speech import Voice, silence, together
from tests.support.line import open_line

LANGUAGES = ["en", "de", "fr", "es", "pt", "ja", "zh"]


@pytest.fixture(scope="module")
def speech():
    loaded = asyncio.run(load_speech(SpeechChoice(MULTILINGUAL_STT), Scheduler(usable_cores())))
    return dataclasses.replace(loaded, load=lambda: 0)


class NotedVoice(Voice):
    def __init__(self, language, speakers):
        super().__init__(language, language=language)
        self._speakers = speakers

    async def synthesize(self, *arguments):
        self._speakers.append(self.language)
        return await super().synthesize(*arguments)


def spoken_in(code):
    return next(clip for clip in needs.clips() if clip.set == "fleurs" and clip.language == code)


async def answering_voices(speech, clips, **options):
    """For each clip, the language of the voice that answers it."""
    used, speakers = [], []
    voices = {code: NotedVoice(code, speakers) for code in LANGUAGES}
    speech = dataclasses.replace(speech, default_voice=voices["en"], voices=voices)
    async with open_line("Fine.", speech=speech, voices=LANGUAGES, **options) as line:
        for clip in clips:
            speakers.clear()
            await line.stream(together(clip.audio, silence(4)))
            used.append(speakers[-1] if speakers else None)  # earlier ones are discarded drafts
    return used, line


@pytest.mark.virtual_time
async def test_the_agent_follows_the_callers_language(speech):
    used, line = await answering_voices(speech, map(spoken_in, LANGUAGES[1:]), language="auto")
    assert used == LANGUAGES[1:]
    assert ("user", "(Answer in Chinese.)") in line.model.shown()
    assert line.thread.context["language"] == "zh"


@pytest.mark.virtual_time
async def test_one_word_does_not_flip_the_language(speech):
    words = [clip for clip in needs.clips() if clip.set == "speech_commands"][::3]
    used, _ = await answering_voices(speech, [*words, spoken_in("de"), words[0]], language="auto")
    assert {*filter(None, used[:-2])} == {"en"}
    assert used[-2] == "de" and used[-1] in ("de", None)


@pytest.mark.virtual_time
async def test_the_language_can_be_pinned(speech):
    used, line = await answering_voices(speech, [spoken_in("es")], language="de")
    assert used == ["de"]
    assert "Answer in German." in line.model.shown()[0][1]


async def test_transcribe_stands_alone():
    assert "reset my password" in await transcribe(needs.clip("01cefd6f_03").file)
