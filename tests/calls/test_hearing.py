"""What becomes a turn."""

import asyncio

import pytest

from tests.support.caller import AUDIO, TRANSCRIBED
from tests.support.fake_speech import hiss, silence, speech, together, tone
from tests.support.line import open_line
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time


async def test_a_spoken_turn_gets_the_protocols_events_in_order():
    async with open_line("Hello there.") as line:
        await line.say("Good day.")
        assert await line.reply() == "Hello there."
    assert line.kinds == [
        "session.created",
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.added",
        "conversation.item.done",
        "conversation.item.input_audio_transcription.delta",
        TRANSCRIBED,
        "response.created",
        "response.output_item.added",
        "conversation.item.added",
        "response.content_part.added",
        "response.output_audio_transcript.delta",
        AUDIO,
        "response.output_audio.done",
        "response.output_audio_transcript.done",
        "response.content_part.done",
        "conversation.item.done",
        "response.output_item.done",
        "response.done",
    ]
    assert line.stored == [("user", "Good day."), ("assistant", "Hello there.")]


async def test_the_halves_of_a_paused_turn_get_one_answer():
    async with open_line(lambda request: f"You said {request.messages[-1].text}") as line:
        await line.say("I want")
        await line.pause(1.5)
        await line.say("a card.")
        assert await line.reply() == "You said I want a card."
        await line.pause(5)
    assert line.turns == ["I want a card."]
    assert line.statuses == ["completed"]


@pytest.mark.parametrize("pause", [0.6, 0.7, 0.9, 1.1])
async def test_a_caller_who_carries_on_after_the_commit_is_answered_in_full(pause):
    async with open_line(
        lambda request: f"Well then, you said {request.messages[-1].text}"
    ) as line:
        await line.say("I lost it.")
        await line.pause(pause)
        await line.say("I want a card.")
        await line.pause(10)
    assert line.statuses.count("completed") == 1
    assert line.model.shown() == [("user", "I lost it. I want a card.")]


async def test_the_transcriber_gets_the_onset():
    quiet_onset = tone(200, 0.2)
    quiet_onset.samples[:] //= 100
    async with open_line() as line:
        await line.stream(together(silence(2), quiet_onset, speech("Stop.")))
        await line.next(TRANSCRIBED)
    [heard] = line.speech.transcriber.heard
    sounding = heard.samples.nonzero()[0]
    assert sounding[0] > 0
    assert (sounding[-1] - sounding[0]) / heard.rate == pytest.approx(0.5, abs=0.01)


async def test_a_turn_ends_when_frames_stop():
    async with open_line() as line:
        await line.say("I want a")
        muted_at = now()
        turn = await line.next(TRANSCRIBED, muted=True)
        await line.next("response.done", muted=True)
    assert turn["transcript"] == "I want a"
    assert turn["at"] - muted_at < 1.1
    assert line.statuses == ["completed"]


async def test_unbroken_speech_is_cut_into_turns_and_pieces():
    async with open_line() as line:
        await line.stream(together(*[speech("one two three four five")] * 200))
        await line.pause(4)
    assert len(line.turns) >= 5
    assert max(event["usage"]["seconds"] for event in line.all(TRANSCRIBED)) < 61
    assert max(audio.seconds for audio in line.speech.transcriber.heard) < 17
    assert 970 < sum(len(turn.split()) for turn in line.turns) < 1030


async def test_a_long_turn_has_interim_transcripts_that_add_up():
    sentence = "one two three four five six " * 3 + "and"
    async with open_line() as line:
        await line.say(sentence)
        await line.pause(0.4)
        await line.say("a card.")
        turn = await line.next(TRANSCRIBED)
    deltas = line.all("conversation.item.input_audio_transcription.delta")
    assert [delta["delta"] for delta in deltas] == [sentence, " a card."]
    assert deltas[0]["at"] < line.all("input_audio_buffer.speech_stopped")[0]["at"]
    assert turn["transcript"] == f"{sentence} a card."


@pytest.mark.parametrize("sound", [silence(5), hiss(0.04), hiss(3)], ids=["quiet", "click", "hiss"])
async def test_a_sound_without_words_is_no_turn(sound):
    async with open_line() as line:
        await line.stream(sound)
        await line.pause(5)
        assert (line.stored, line.model.requests) == ([], [])
        await line.say("Thank you.")
        await line.reply()
    assert line.turns == ["Thank you."]


async def test_the_idle_timer_runs_after_an_empty_transcript():
    async with open_line(idle_prompt="Still there?", idle_seconds=5) as line:
        await line.stream(hiss(1))
        assert await line.reply() == "Still there?"


async def test_turns_do_not_depend_on_how_the_audio_arrives():
    first, rest = speech("I want"), together(silence(1), speech("a card."), silence(3))
    rest = together(rest, speech("Thank you."), silence(2))

    async def turns(*, paced, stall):
        async with open_line() as line:
            await line.stream(first, paced=paced)
            await asyncio.sleep(stall)
            await line.stream(rest, paced=paced and not stall)
            await asyncio.sleep(10)
        ends = [event["audio_end_ms"] for event in line.all("input_audio_buffer.speech_stopped")]
        return line.turns, ends

    in_real_time = await turns(paced=True, stall=0)
    assert in_real_time[0] == ["I want a card.", "Thank you."]
    assert await turns(paced=False, stall=0) == in_real_time
    assert await turns(paced=True, stall=0.6) == in_real_time


async def test_chunks_may_split_a_sample():
    data = together(speech("Good day."), silence(1)).samples.tobytes()

    async def heard(sizes):
        async with open_line() as line:
            rest = data
            while rest:
                for size in sizes:
                    await line.append(rest[:size])
                    rest = rest[size:]
            await line.next(TRANSCRIBED)
        return line.turns, line.speech.transcriber.heard[-1].samples.tolist()

    assert await heard([1001, 1, 998]) == await heard([len(data)])


async def test_a_commit_ends_the_turn_and_a_second_is_refused():
    async with open_line() as line:
        await line.say("I want a")
        await line.send("input_audio_buffer.commit")
        error = await line.refused("input_audio_buffer.commit", event_id="again")
        await line.send("response.create")
        assert (await line.reply(), line.turns) == ("Fine.", ["I want a"])
    assert (error["code"], error["event_id"]) == ("input_audio_buffer_commit_empty", "again")


async def test_with_detection_off_the_client_decides():
    async with open_line() as line:
        await line.detect_turns(None)
        await line.say("Stop.")
        await line.send("input_audio_buffer.clear")
        await line.stream(together(speech("Good day."), silence(4), speech("Thank you.")))
        await asyncio.sleep(5)
        assert "input_audio_buffer.cleared" in line.kinds
        assert not line.turns
        await line.send("input_audio_buffer.commit")
        await line.next(TRANSCRIBED)
        await line.pause(3)
    assert line.turns == ["Good day. Thank you."]
    assert not line.model.requests


@pytest.mark.parametrize(
    ("detection", "words", "seconds"),
    [
        ({"type": "server_vad", "silence_duration_ms": 900}, "Good day.", 0.9),
        ({"type": "server_vad", "silence_duration_ms": 300}, "I want a", 0.3),
        ({"type": "semantic_vad", "eagerness": "high"}, "Good day.", 0.32),
        ({"type": "semantic_vad", "eagerness": "low"}, "Good day.", 1.0),
        ({"type": "semantic_vad"}, "I want a", 2.5),
    ],
)
async def test_the_session_sets_how_long_a_silence_ends_a_turn(detection, words, seconds):
    async with open_line() as line:
        await line.detect_turns(detection)
        await line.say(words)
        ended = now()
        turn = await line.next(TRANSCRIBED)
    assert turn["at"] - ended == pytest.approx(seconds, abs=0.09)


async def test_create_response_off_commits_without_answering():
    async with open_line() as line:
        await line.detect_turns({"type": "server_vad", "create_response": False})
        await line.say("Good day.")
        await line.pause(5)
    assert (line.turns, line.model.requests) == (["Good day."], [])


async def test_vocabulary_comes_from_the_agent_and_the_client():
    async with open_line(vocabulary=["Antiphon"]) as line:
        hints = {"keywords": ["Zloty"], "prompt": "A call to a bank."}
        await line.update(audio={"input": {"transcription": hints}})
        await line.say("Good day.")
        await line.next(TRANSCRIBED)
    assert line.speech.transcriber.hints.vocabulary == ("Antiphon", "Zloty")
    assert line.speech.transcriber.hints.prompt == "A call to a bank."


async def test_a_caller_who_has_paused_before_is_given_longer():
    async with open_line() as line:
        for words in ("I want a", "card."):
            await line.say(words)
            await line.pause(1.1 if words.endswith("a") else 0.9)
        await line.say("Thank you.")
        await line.reply()
    assert line.turns == ["I want a card. Thank you."]
