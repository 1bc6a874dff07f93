"""A transcriber or a voice that fails or stalls: the caller is told, and the call goes on."""

import asyncio
import base64
from dataclasses import replace

import pytest

from antiphon_agents import Agent, ModelError, tool
from antiphon_pipeline.engines.apology import RECORDED_WORDS
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.inference.stalls import stall_timeout
from tests.support.caller import AUDIO, TRANSCRIBED, text_of
from tests.support.fake_model import calls
from tests.support.fake_speech import Transcriber, fake_speech, hiss, silence, speech, together
from tests.support.line import open_line
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

REPEAT, FAILED = Agent.repeat_phrase, "conversation.item.input_audio_transcription.failed"
FOREVER = 10**6
LONG = "one two three four five six " * 5
FAULTS = pytest.mark.parametrize("stall", [0, FOREVER], ids=["fails", "stalls"])


def break_transcriber(line, stall=0, times=FOREVER):
    async def transcribe(*arguments):
        attempts.append(now())
        if len(attempts) > times:
            return await Transcriber().transcribe(*arguments)
        await asyncio.sleep(stall)
        raise ModelError("answered 500")

    attempts, line.speech.transcriber.transcribe = [], transcribe


def break_voice(voice, stall=0, after=0):
    async def synthesize(text, speed, due):
        if len(voice.said) < after:
            return await working(text, speed, due)
        await asyncio.sleep(stall)
        return silence(0)

    working, voice.synthesize = voice.synthesize, synthesize


async def commit(line, words):
    await line.stream(speech(words), paced=False)
    await line.send("input_audio_buffer.commit")


@FAULTS
async def test_a_turn_that_is_not_transcribed_gets_a_request_to_repeat(stall):
    async with open_line() as line:
        break_transcriber(line, stall, times=1)
        await line.say("Good day.")
        ended = now()
        assert (await line.next(AUDIO))["at"] - ended < 6
        assert (await line.reply(), line.model.requests) == (REPEAT, [])
        assert (len(line.all(FAILED)), line.turns) == (1, [])
        await line.say("Good day.")
        assert await line.reply() == "Fine."
    assert line.stored == [("assistant", REPEAT), ("user", "Good day."), ("assistant", "Fine.")]


@FAULTS
@pytest.mark.parametrize(("beginning", "pause"), [(LONG, 0.4), (LONG * 2, 0), ("I want", 1.6)])
async def test_the_tail_of_a_turn_whose_beginning_was_lost_is_not_answered(stall, beginning, pause):
    async with open_line() as line:
        break_transcriber(line, stall, times=1)
        await line.stream(together(speech(beginning), silence(pause), speech("Stop.")))
        await line.pause(15)
    assert (line.turns, line.model.requests, line.stored[-1]) == ([], [], ("assistant", REPEAT))
    assert "user" not in dict(line.stored)


async def test_the_beginning_of_a_turn_whose_tail_was_lost_is_not_answered():
    async with open_line() as line:
        await line.say(f"{LONG} and")
        await line.pause(0.4)
        break_transcriber(line)
        await line.say("Stop.")
        assert await line.reply() == REPEAT
    assert line.stored == [("assistant", REPEAT)]


async def test_a_caller_who_keeps_trying_during_a_stall_waits_for_it_once():
    async with open_line() as line:
        break_transcriber(line, FOREVER)
        began = now()
        await line.stream(together(*[speech("hello there"), silence(1.4)] * 3))
        await line.pause(5)
    assert line.all(AUDIO)[-1]["at"] - began < 10 and line.stored[-1] == ("assistant", REPEAT)


async def test_a_caller_who_mutes_between_turns_is_heard_after_a_failure():
    async with open_line() as line:
        break_transcriber(line, FOREVER, times=1)
        await line.say("Good day.")
        await line.next("response.done", muted=True)
        await line.say("Good day.")
        assert await line.reply() == "Fine."


async def test_a_call_obeys_its_client_while_the_transcriber_stalls():
    async with open_line(LONG) as line:
        await line.write("Count.")
        await line.next(AUDIO)
        break_transcriber(line, FOREVER)
        await line.say("Stop.")
        await line.pause(1.5)
        await line.send("input_audio_buffer.commit")
        asked = now()
        await line.send("antiphon.ping")
        await line.send("response.cancel")
        await line.update(instructions="Be brief.")
        assert now() - asked < 0.1
        assert line.all("antiphon.pong") and line.statuses == ["cancelled"]


@FAULTS
@pytest.mark.parametrize("turns", [1, 2])
async def test_a_response_to_a_failed_commit_asks_for_a_repeat(stall, turns):
    async with open_line() as line:
        await line.detect_turns(None)
        break_transcriber(line, stall or 0.1, times=1)
        for _ in range(turns):
            await commit(line, "Good day.")
        await line.send("response.create", response={"metadata": {"a": "b"}})
        done = (await line.next("response.done"))["response"]
        assert (text_of(done), done["metadata"], line.model.requests) == (REPEAT, {"a": "b"}, [])
        await commit(line, "Thank you.")
        await line.send("response.create")
        assert await line.reply() == "Fine."


async def test_a_client_that_has_seen_the_failure_may_send_the_turn_again():
    async with open_line() as line:
        await line.detect_turns(None)
        break_transcriber(line, times=1)
        await commit(line, "Good day.")
        await line.next(FAILED)
        await commit(line, "Good day.")
        await line.send("response.create")
        assert await line.reply() == "Fine."


async def test_a_response_that_waits_for_a_transcript_can_be_cancelled_and_holds_the_floor():
    async with open_line() as line:
        await line.detect_turns(None)
        line.speech.transcriber.seconds = 3
        await commit(line, "Good day.")
        await line.send("response.create")
        error = await line.refused("response.create")
        assert error["code"] == "conversation_already_has_active_response"
        await line.send("response.cancel")
        await line.next("response.done", within=0.1)
        await line.pause(5)
    assert (line.statuses, line.turns, line.model.requests) == (["cancelled"], ["Good day."], [])


@pytest.mark.parametrize("seconds", [0, 3])
@pytest.mark.parametrize("detection", [None, {"type": "semantic_vad"}])
async def test_input_keeps_its_order_however_slow_the_transcriber(seconds, detection):
    async with open_line() as line:
        await line.detect_turns(detection)
        line.speech.transcriber.seconds = seconds
        await commit(line, "Good day.")
        await line.say("Stop.")
        await line.send("input_audio_buffer.clear")
        await line.add_text("Typed.")
        await commit(line, "Thank you.")
        await line.send("response.create")
        await line.reply()
    assert line.model.shown() == [("user", "Good day. Typed. Thank you.")] and not line.errors


async def test_a_detected_turn_and_a_clients_request_behind_it_get_one_answer():
    async with open_line() as line:
        line.speech.transcriber.seconds = 2
        await line.stream(together(speech("Good day."), silence(0.64)), paced=False)
        await line.send("input_audio_buffer.commit")
        await line.send("response.create")
        await line.pause(10)
    assert (line.turns, line.statuses, line.errors) == (["Good day."], ["completed"], [])


async def test_an_item_whose_audio_is_not_transcribed_is_not_answered():
    async with open_line() as line:
        break_transcriber(line)
        part = {"type": "input_audio", "audio": base64.b64encode(speech("yes").samples).decode()}
        item = {"type": "message", "role": "user", "content": [part]}
        await line.send("conversation.item.create", item=item)
        await line.send("response.create")
        assert (await line.reply(), line.model.requests) == (REPEAT, [])


class BusyScheduler(Scheduler):
    """Its one worker is taken for 20 s."""

    def __init__(self):
        super().__init__(1)
        self._running = 1
        asyncio.get_running_loop().call_later(20, self._free)

    def _free(self):
        self._running = 0
        self._dispatch()


async def test_a_local_model_that_waits_for_a_busy_machine_keeps_its_turn():
    class Queued(Transcriber):
        async def transcribe(self, audio, hints, due):
            await scheduler.run(lambda _: None, due)
            return await super().transcribe(audio, hints, due)

    scheduler = BusyScheduler()
    async with open_line(speech=replace(fake_speech(), transcriber=Queued())) as line:
        await line.say("Good day.")
        assert (await line.next(TRANSCRIBED))["transcript"] == "Good day."
        assert await line.reply() == "Fine."


@pytest.mark.parametrize(("usual_seconds", "limit"), [(0, 25), (8, 65)])
async def test_a_local_job_stalls_once_it_has_run_far_longer_than_others(
    usual_seconds, limit, monkeypatch
):
    monkeypatch.setattr(asyncio.get_running_loop(), "run_in_executor", lambda *_: asyncio.Future())
    scheduler, began = BusyScheduler(), now()
    scheduler.workload.note_job(usual_seconds, gives_way=False)
    with pytest.raises(TimeoutError, match="gave nothing"):
        async with stall_timeout(5):
            await scheduler.run(lambda _: None, due=0)
    assert now() - began == pytest.approx(limit)


@FAULTS
async def test_a_voice_that_has_never_worked_gives_way_to_the_recorded_apology(stall):
    async with open_line() as line:
        break_voice(line.speech.default_voice, stall)
        await line.write("Well?")
        asked = now()
        assert (await line.next(AUDIO))["at"] - asked < 6
        done = (await line.next("response.done"))["response"]
        assert done["status_details"]["error"]["code"] == "synthesis_failed"
        assert text_of(done) == RECORDED_WORDS == Agent.apology
        assert line.audio.seconds > 3 and line.audio.waveform.max() > 0.3
        del line.speech.default_voice.synthesize
        await line.write("Well?")
        assert await line.reply() == "Fine."


async def test_an_agent_of_another_language_gets_tones_in_place_of_english():
    async with open_line(language="de", voice="german") as line:
        break_voice(line.speech.voices["german"])
        await line.write("Well?")
        assert await line.reply() == "" and line.audio.waveform.max() > 0.2


@FAULTS
async def test_a_voice_that_breaks_in_mid_reply_is_followed_by_the_kept_apology(stall):
    kept = replace(fake_speech(), apologies={("plain", "Pardon."): hiss(1)})
    async with open_line("It is blue. It is big.", speech=kept, apology="Pardon.") as line:
        break_voice(kept.default_voice, stall, after=1)
        await line.write("Well?")
        await line.reply()
    assert line.stored[1:] == [("assistant", "It is blue."), ("assistant", "Pardon.")]
    assert line.statuses == ["failed"] and line.audio.seconds == pytest.approx(1.9)


async def test_the_default_voice_apologizes_for_another_and_no_tool_runs_unheard():
    ran = []

    @tool
    async def pay() -> str:
        """Pay."""
        ran.append(1)
        return "Paid."

    answer = ["I will pay it. ", 0.5, calls("pay")]
    async with open_line(answer, voice="deep", apology="So very sorry.", tools=[pay]) as line:
        break_voice(line.speech.voices["deep"])
        await line.write("Well?")
        assert (await line.reply(), ran) == ("So very sorry.", [])


async def test_an_item_whose_transcription_stalls_holds_up_no_ping_or_cancel():
    audio = base64.b64encode(speech("hello there").samples.tobytes()).decode()
    item = {"type": "message", "role": "user", "content": [{"type": "input_audio", "audio": audio}]}
    async with open_line("one two three " * 9) as line:
        await line.write("Hello")
        await line.next(AUDIO)
        line.speech.transcriber.seconds = 10**6
        await line.send("conversation.item.create", item=item)
        for kind in ("antiphon.ping", "response.cancel", "response.create"):
            await line.send(kind)
        await line.next("antiphon.pong", within=0.1)
        await line.next("response.done", within=0.1)
        assert await line.reply() == Agent.repeat_phrase
    assert [failure["code"] for failure in line.failures] == ["transcription_failed"]
    assert not line.errors and len(line.model.requests) == 1
