"""A caller who speaks while we do."""

import asyncio
import base64

import numpy as np
import pytest

from antiphon_pipeline.audio.pcm import Decoder
from tests.support.caller import AUDIO
from tests.support.fake_speech import hiss, silence, speech, together
from tests.support.line import open_line
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

COUNT = (
    "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, "
    "fourteen, fifteen, sixteen, seventeen, eighteen, nineteen, twenty."
)
LONG = "This sentence takes three whole seconds to say out loud. " * 6


async def hear_reply_for(line, seconds):
    await line.write("Tell me.")
    first = await line.next(AUDIO)
    await line.pause(seconds)
    return first


async def test_playout_is_paced():
    async with open_line(LONG) as line:
        first = await hear_reply_for(line, 25)
    sent = 0
    for event in line.all(AUDIO):
        assert 0 <= sent - (event["at"] - first["at"]) + 1e-6 <= 0.15
        sent += len(base64.b64decode(event["delta"])) / 48_000
    assert sent == pytest.approx(18)


async def test_barge_in_silences_us_within_a_quarter_of_a_second():
    async with open_line(LONG, "Fine.") as line:
        first = await hear_reply_for(line, 2)
        onset = now()
        await line.say("Stop that now.")
        await line.next("response.done")
        assert first["at"] + line.audio.seconds - onset < 0.25
        assert await line.reply() == "Fine."
    details = line.all("response.done")[0]["response"]["status_details"]
    assert details == {"type": "cancelled", "reason": "turn_detected"}


async def test_our_own_echo_is_no_turn_but_the_caller_still_is():
    async def play_back(line, seconds, own_voice):
        first = (await line.next(AUDIO))["at"]
        for chunk in together(own_voice, silence(seconds)).chunks(0.02):
            start = round((now() - first - 0.2) * chunk.rate)
            echo = line.audio.samples[max(0, start) : max(0, start + len(chunk.samples))]
            chunk.samples[: len(echo)] += (echo * 10 ** (-15 / 20)).astype(np.int16)
            await line.stream(chunk)

    async with open_line(COUNT) as line:
        await line.write("Count.")
        await play_back(line, 7, silence(0))
        assert (line.statuses, line.turns) == (["completed"], [])
        assert line.all(AUDIO)[-1]["at"] - line.all(AUDIO)[0]["at"] < 6.3
    async with open_line(COUNT) as line:
        await line.write("Count.")
        loud = speech("Stop.")
        loud.samples[:] *= 2
        await play_back(line, 1, together(silence(2), loud))
    assert (line.statuses[0], line.turns) == ("cancelled", ["Stop."])


async def test_okay_lets_a_reply_go_on_and_stop_ends_it():
    async with open_line(LONG) as line:
        await hear_reply_for(line, 2)
        await line.say("Okay.")
        await line.pause(3)
        assert now() - line.all(AUDIO)[-1]["at"] < 0.1
        assert not line.all("input_audio_buffer.speech_started")
        await line.say("Stop.")
        await line.pause(1)
    assert (line.statuses[0], line.turns) == ("cancelled", ["Stop."])


@pytest.mark.parametrize("seconds", [0.8, 3], ids=["over its end", "after it"])
async def test_okay_after_a_question_is_an_answer(seconds):
    async with open_line("Shall I book it?", "Booked.") as line:
        await hear_reply_for(line, seconds)
        await line.say("Okay.")
        await line.pause(4)
    assert line.stored[-2:] == [("user", "Okay."), ("assistant", "Booked.")]


@pytest.mark.parametrize("delay", [0.1, 0.4, 0.6, 0.8])
async def test_a_sneeze_after_the_question_changes_nothing(delay):
    async with open_line("It is in the post.") as line:
        await line.say("Where is it?")
        await line.pause(delay)
        await line.stream(hiss(0.5))
        await line.pause(8)
    assert line.stored == [("user", "Where is it?"), ("assistant", "It is in the post.")]
    assert line.statuses == ["completed"]


async def test_an_interruption_after_generation_drops_the_rest():
    async with open_line(LONG, "Fine.") as line:
        first = await hear_reply_for(line, 3)
        assert line.model.open_streams == 0
        await line.say("Stop.")
        await line.pause(20)
    started = line.events.index(line.all("input_audio_buffer.speech_started")[0])
    late = [e for e in line.events[started:] if e.get("item_id") == first["item_id"]]
    assert not [event for event in late if event["type"].endswith(".delta")]
    assert line.audio.seconds < 4
    assert len(line.speech.default_voice.said) < 6


async def test_the_model_is_shown_only_what_was_heard():
    async with open_line(COUNT, "Fine.") as line:
        await hear_reply_for(line, 1.4)
        await line.say("Stop.")
        await line.pause(2)
    role, heard = line.model.shown()[-2]
    assert role == "assistant"
    assert COUNT.startswith(heard)
    assert heard.split()[-1] in ("four,", "five,", "six,")


async def test_the_position_is_per_item():
    async with open_line(COUNT) as line:
        await hear_reply_for(line, 46)
        await hear_reply_for(line, 0.9)
        await line.say("Stop.")
        await line.pause(1)
    first, second = [text for role, text in line.stored if role == "assistant"][:2]
    assert first == COUNT
    assert 2 <= len(second.split()) <= 4


@pytest.mark.parametrize("delay_ms", range(0, 301, 20))
@pytest.mark.parametrize("since", ["response.created", AUDIO])
async def test_resuming_as_the_reply_starts_never_leaves_us_mute(since, delay_ms):
    async with open_line("It is in the post.") as line:
        await line.say("Where is it?")
        await line.next(since)
        await line.pause(delay_ms / 1000)
        await line.say("The card.")
        await line.pause(6)
    assert line.turns == ["Where is it?", "The card."]
    assert line.statuses == ["cancelled", "completed"]


async def test_a_long_interruption_ends_the_reply_before_it_is_over():
    async with open_line(LONG) as line:
        await hear_reply_for(line, 1)
        await line.say("Okay. I want a card and I want it now.")
        assert line.statuses == ["cancelled"]


async def test_interrupt_response_off_finishes_the_reply_and_then_answers():
    async with open_line(COUNT, "Fine.") as line:
        await line.detect_turns({"type": "server_vad", "interrupt_response": False})
        await hear_reply_for(line, 1)
        await line.say("Stop.")
        assert [await line.reply(), await line.reply()] == [COUNT, "Fine."]


async def test_cancel_keeps_what_was_heard():
    async with open_line(COUNT) as line:
        await hear_reply_for(line, 0.9)
        await line.send("response.cancel")
        assert await line.reply() == "one, two, three,"
        assert (await line.refused("response.cancel"))["code"] == "response_cancel_not_active"
    assert line.stored[-1] == ("assistant", "one, two, three,")


async def test_truncate_cuts_the_text_and_the_audio():
    async with open_line(COUNT) as line:
        item = {"item_id": (await hear_reply_for(line, 8))["item_id"]}
        cut = {"content_index": 0, **item}
        error = await line.refused("conversation.item.truncate", audio_end_ms=9000, **cut)
        await line.send("conversation.item.truncate", audio_end_ms=600, **cut)
        await line.next("conversation.item.truncated")
        await line.send("conversation.item.retrieve", **item)
        [part] = (await line.next("conversation.item.retrieved"))["item"]["content"]
    assert error["param"] == "audio_end_ms"
    assert part["transcript"] == line.stored[-1][1] == "one, two,"
    assert Decoder(line.encoding).decode(base64.b64decode(part["audio"])).seconds == 0.6


async def test_hanging_up_ends_all_of_a_calls_work():
    before = asyncio.all_tasks()
    async with open_line([LONG, 5, LONG], idle_prompt="Hello?") as line:
        await hear_reply_for(line, 1)
        await line.say("I want")
    count = len(line.events)
    assert asyncio.all_tasks() == before
    await asyncio.sleep(60)
    assert (line.model.open_streams, len(line.events)) == (0, count)
    assert line.stored[-1][1].startswith("This sentence")
