"""Recorded people through the real detector and transcriber, on a virtual clock."""

import dataclasses

import numpy as np
import pytest

from antiphon_pipeline.audio.pcm import AudioSegment, Encoding
from antiphon_pipeline.speech.base import RATE, Hints
from antiphon_pipeline.speech.webrtc_vad import WebRtcDetector
from antiphon_pipeline.speech.whisper import _is_made_up
from benchmarks.words import word_errors, words
from tests.support import needs
from tests.support.caller import AUDIO
from tests.support.fake_speech import silence, together
from tests.support.line import open_line
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

STORY = (
    "The lighthouse stands on a rock at the mouth of the bay. Its keeper rows out every morning "
    "with bread and oil. In winter the waves reach the second window, and he stays for weeks."
)


async def hear(speech, audio, encoding=Encoding.PCM):
    async with open_line("Fine.", speech=speech) as line:
        await line.update(audio={"input": {"format": {"type": f"audio/{encoding.name.lower()}"}}})
        line.encoding, line.began = encoding, now()
        await line.stream(together(audio, silence(4)))
    return line


@pytest.mark.parametrize("encoding", [Encoding.PCM, Encoding.PCMU])
async def test_one_word_is_answered_as_soon_as_a_sentence(speech, encoding):
    clips = [clip for clip in needs.clips() if clip.set == "speech_commands"]
    waits = {}
    for clip in clips:
        line = await hear(speech, clip.audio, encoding)
        if line.statuses == ["completed"]:
            waits[clip.name] = line.all(AUDIO)[0]["at"] - line.began - clip.last_sound
    assert len(waits) >= 0.95 * len(clips), waits
    assert np.median(list(waits.values())) < 0.75, waits


async def test_digits_with_pauses_are_one_turn(speech):
    line = await hear(speech, needs.clip("01cefd6f_05").audio)
    [turn] = line.turns
    assert "".join(filter(str.isdigit, words(turn))) == "7151390787"


async def test_speech_from_the_very_first_sample_is_heard_whole(speech):
    said = await speech.default_voice.synthesize("Please cancel my order for tomorrow.", 1, 0)
    [turn] = (await hear(speech, said)).turns
    assert words(turn)[0] == "please"


async def test_no_noise_is_answered_but_thanks_are(speech):
    for clip in (clip for clip in needs.clips() if clip.kind == "noise"):
        line = await hear(speech, clip.audio)
        assert (line.stored, line.model.requests) == ([], []), clip.name
    assert "thank you" in (await hear(speech, needs.clip("01f7ec37_05").audio)).turns[0].lower()


@pytest.mark.parametrize(
    ("text", "no_speech", "is_made_up"),
    [
        ("No.", 0.18, False),
        ("No, wait!", 0.18, False),
        ("Stop", 0.18, False),
        ("No.", 0.6, True),
        ("Now", 0.18, True),
        ("Yes.", 0.18, True),
        ("Thanks for watching!", 0.21, True),
    ],
)
async def test_only_a_refusal_gets_the_benefit_of_the_doubt(text, no_speech, is_made_up):
    assert _is_made_up(text, -1.3, no_speech) == is_made_up


async def test_decoding_is_capped_by_the_length_of_the_audio(speech, monkeypatch):
    class Spy:
        def __getattr__(self, name):
            return getattr(model, name)

        def generate(self, *arguments, **options):
            [result] = model.generate(*arguments, **options, suppress_tokens=[end_of_text])
            lengths.append(len(result.sequences_ids[0]))
            return [result]

    model, lengths = speech.transcriber._model, []
    end_of_text = speech.transcriber._vocabulary.token_to_id("<|endoftext|>")
    monkeypatch.setattr(speech.transcriber, "_model", Spy())
    said = await speech.default_voice.synthesize("Thank you.", 1, 0)
    text = (await speech.transcriber.transcribe(said.resampled(RATE), Hints(), 0)).text
    assert 0 < max(lengths) < 20
    assert text.lower().count("thank") <= 1


async def test_a_long_turn_is_transcribed_whole(speech):
    clips = [clip for clip in needs.clips() if clip.set == "librispeech"][:5]
    line = await hear(speech, together(*(clip.audio for clip in clips)))
    said = " ".join(clip.text for clip in clips)
    assert word_errors(said, " ".join(line.turns)) < 0.15 * len(words(said))


async def test_the_webrtc_detector_finds_a_turn(speech):
    with_webrtc = dataclasses.replace(speech, new_detector=WebRtcDetector)
    line = await hear(with_webrtc, needs.clip("01cefd6f_03").audio)
    assert line.turns == ["I would like to reset my password."]


async def test_vocabulary_hints_fix_a_spelling(speech):
    said = await speech.default_voice.synthesize("I would like to speak to Catherine Reed.", 1, 0)
    for hints in (Hints(), Hints(("Catherine Reade",))):
        heard = await speech.transcriber.transcribe(said.resampled(RATE), hints, 0)
        assert ("Reade" in heard.text) == bool(hints.vocabulary), heard


async def speak_over_story(speech, sound, echo_db=None):
    """The caller makes the sound 2 s into the story."""
    async with open_line(STORY, "Fine.", speech=speech) as line:
        await line.write("Tell me a story.")
        await line.next(AUDIO)
        returned = -round(0.2 * sound.rate)
        for chunk in together(silence(2), sound, silence(13)).chunks(0.02):
            samples = chunk.samples.astype(np.float32)
            if echo_db and returned >= 0:
                echo = line.audio.samples[returned : returned + len(samples)]
                samples[: len(echo)] += echo * 10 ** (echo_db / 20)
            returned += len(samples)
            await line.stream(
                AudioSegment(samples.clip(-32768, 32767).astype(np.int16), chunk.rate)
            )
    return line


async def test_an_echo_is_no_turn_but_an_interruption_over_it_is(speech):
    line = await speak_over_story(speech, silence(0), echo_db=-15)
    assert (line.statuses, line.turns) == (["completed"], [])
    line = await speak_over_story(speech, needs.clip("01cefd6f_03").audio, echo_db=-15)
    assert line.statuses[0] == "cancelled"
    assert "password" in " ".join(line.turns)


async def test_acknowledgements_let_the_story_go_on_and_stop_ends_it(speech):
    for clip in (clip for clip in needs.clips() if clip.set == "harper_ack"):
        line = await speak_over_story(speech, clip.audio)
        assert (line.statuses, line.turns) == (["completed"], []), clip.name
    line = await speak_over_story(speech, needs.clip("stop_91b03183").audio)
    assert line.statuses == ["cancelled", "completed"]


async def test_a_sneeze_after_the_question_changes_nothing(speech):
    question, sneeze = needs.clip("01cefd6f_03"), needs.clip("person_sneeze_1-31748-A")
    line = await hear(speech, together(question.audio, sneeze.audio))
    assert line.stored == [("user", "I would like to reset my password."), ("assistant", "Fine.")]
