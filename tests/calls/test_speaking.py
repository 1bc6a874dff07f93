"""From the model's text to the caller's ear."""

import pytest

from antiphon_agents import ModelError
from tests.support.caller import AUDIO
from tests.support.fake_model import calls
from tests.support.line import open_line
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

TEXT = "response.output_audio_transcript.delta"


async def test_the_first_phrase_sounds_while_the_model_still_writes():
    async with open_line(["Let me think, ", 3, "it is blue."]) as line:
        await line.write("Colour?")
        await line.next(AUDIO)
        assert line.model.open_streams == 1
        assert await line.reply() == "Let me think, it is blue."


async def test_only_words_are_spoken_and_the_text_is_kept():
    written = "## Plan\n- **Call** us 😀\n- See [our page](https://example.com/a_b?c=1)."
    async with open_line(list(written)) as line:
        await line.write("Plan?")
        assert await line.reply() == written
    assert " ".join(line.speech.default_voice.said) == "Plan Call us See our page."
    assert "".join(event["delta"] for event in line.all(TEXT)) == written


async def test_thinking_is_not_spoken():
    async with open_line(["<thi", "nk>check stock</think>", "We have two."]) as line:
        await line.write("Stock?")
        assert await line.reply() == "We have two."
    assert line.speech.default_voice.said == ["We have two."]


@pytest.mark.parametrize("sentence", ["It opened in 1994. ", "好的。", "It is blue."])
async def test_a_finished_sentence_does_not_wait_for_the_next(sentence):
    async with open_line([sentence, 2, " More."]) as line:
        await line.write("Well?")
        asked = now()
        assert (await line.next(AUDIO))["at"] - asked < 0.6


@pytest.mark.parametrize("fault", [1000, ModelError("answered 429"), KeyError("bug")], ids=str)
async def test_a_model_that_fails_gets_a_failed_response_and_an_apology(fault):
    async with open_line(fault, "Fine.", apology="Sorry, try again.") as line:
        await line.say("Good day.")
        assert await line.reply() == "Sorry, try again."
        [done] = line.all("response.done")
        assert done["response"]["status_details"]["error"]["code"] == "model_failed"
        assert line.audio.seconds == pytest.approx(0.9)
        await line.say("Good day.")
        assert await line.reply() == "Fine."
    assert line.statuses == ["failed", "completed"]


async def test_the_greeting_comes_first_and_the_model_knows_of_it():
    async with open_line(greeting="Hello, this is the bank.") as line:
        assert await line.reply() == "Hello, this is the bank."
        await line.say("Good day.")
        await line.reply()
    assert line.model.shown() == [("assistant", "Hello, this is the bank."), ("user", "Good day.")]


async def test_the_idle_prompt_comes_once_for_each_silence():
    async with open_line(idle_prompt="Still there?", idle_seconds=5) as line:
        await line.pause(30)
        await line.say("Good day.")
        await line.pause(30)
    said = [text for role, text in line.stored if role == "assistant"]
    assert said == ["Still there?", "Fine.", "Still there?"]


async def test_an_agent_is_silent_by_default():
    async with open_line() as line:
        await line.pause(60)
    assert line.kinds == ["session.created"]


async def test_pronunciations_change_the_sound_and_not_the_text():
    async with open_line("Ask Siobhan.", pronunciations={"Siobhan": "Shivawn"}) as line:
        await line.write("Who?")
        assert await line.reply() == "Ask Siobhan."
    assert line.speech.default_voice.said == ["Ask Shivawn."]


async def test_text_that_is_not_valid_unicode_does_not_end_the_call():
    async def broken():
        return "caf\udce9"

    async with open_line(calls("broken"), ["Hi \ud83d", "\ude00 \ud83d."], tools=[broken]) as line:
        await line.write("Hello")
        assert (await line.reply()).startswith("Hi ")
    assert all(content.encode() for _, content in line.model.shown())
