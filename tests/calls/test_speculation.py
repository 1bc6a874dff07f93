"""Work that starts before the turn is over."""

from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from antiphon_pipeline.speech.base import Words
from tests.support.caller import AUDIO
from tests.support.fake_speech import fake_speech
from tests.support.line import open_line
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time


async def silence_before_reply(line, words):
    await line.say(words)
    ended = now()
    return (await line.next(AUDIO))["at"] - ended


async def test_the_model_works_during_the_wait_unless_the_operator_says_no():
    async with open_line() as line:
        speculative = await silence_before_reply(line, "Good day.")
    async with open_line(speculate=False) as line:
        plain = await silence_before_reply(line, "Good day.")
    assert plain - speculative > 0.25


async def test_a_discarded_draft_leaves_no_trace_but_its_count():
    async with open_line("First.", "Second.") as line:
        await line.update(antiphon={"events": True})
        await line.say("I lost it.")
        await line.pause(0.5)
        assert (len(line.model.requests), line.stored) == (1, [])
        await line.say("The card.")
        assert await line.reply() == "Second."
    assert "First" not in str(line.events)
    assert line.all("antiphon.turn.timing")[0]["discarded_model_calls"] == 1


async def test_without_speculation_no_model_call_is_wasted():
    async with open_line(speculate=False) as line:
        await line.say("I lost it.")
        await line.pause(0.5)
        await line.say("The card.")
        await line.reply()
    assert len(line.model.requests) == 1


async def test_a_draft_is_not_used_once_its_instructions_have_changed():
    async with open_line(lambda request: request.messages[0].text) as line:
        await line.say("Good day.")
        await line.pause(0.3)
        await line.update(instructions="Be brief.")
        assert await line.reply() == "Be brief."


@pytest.mark.parametrize("words", ["Good day.", "I want a"])
@pytest.mark.parametrize("speculate", [True, False])
async def test_the_stages_add_up_to_the_silence(words, speculate, caplog):
    caplog.set_level("INFO")
    async with open_line(speculate=speculate) as line:
        await line.update(antiphon={"events": True})
        silence = await silence_before_reply(line, words)
    [timing] = line.all("antiphon.turn.timing")
    assert sum(timing["stages_ms"].values()) == timing["total_ms"]
    assert timing["total_ms"] == pytest.approx(silence * 1000, abs=45)
    assert (timing["stages_ms"]["transcription"], timing["stages_ms"]["model"]) == (150, 250)
    assert f"Answered in {timing['total_ms']} ms" in caplog.text


async def test_our_events_go_only_to_clients_that_ask():
    async with open_line() as line:
        await silence_before_reply(line, "Good day.")
    assert not [kind for kind in line.kinds if kind.startswith("antiphon.")]


@pytest.mark.parametrize(("load", "drafts"), [(0, True), (0.95, False)])
async def test_speculation_is_shed_under_load(load, drafts):
    async with open_line(speech=replace(fake_speech(), load=lambda: load)) as line:
        await line.say("I want a")
        await line.pause(1)
        assert bool(line.model.requests) == drafts
        assert await line.reply() == "Fine."


async def test_a_call_that_never_stops_talking_gives_way_until_it_hears_a_reply_out():
    async def note_delay(audio, hints, due):
        delays.append(due - now())
        return Words("Go on.")

    delays = []
    async with open_line() as line:
        line.speech.transcriber.transcribe = note_delay
        for _ in range(20):
            await line.say("Go on.")
            await line.pause(0.3)
        await line.reply()
        await line.say("Go on.")
        await line.reply()
    assert delays[:5] == [0] * 5 and delays[19] > 3
    assert delays[-1] == 0


def usages(line):
    return [event["response"]["usage"] for event in line.all("response.done")]


async def test_a_discarded_draft_is_counted_in_the_next_response_and_no_other():
    async with open_line() as line:
        await line.say("I lost it.")
        await line.pause(0.5)
        await line.say("The card.")
        await line.reply()
        await line.write("Well?")
        await line.reply()
    assert [usage["total_tokens"] for usage in usages(line)] == [30, 15]


@pytest.mark.parametrize("by_voice", [True, False])
async def test_a_reply_that_is_cut_off_in_mid_stream_is_counted(by_voice):
    def counted():
        labels = {"model": "fake:model", "kind": "output"}
        return REGISTRY.get_sample_value("antiphon_tokens_total", labels) or 0

    before = counted()
    async with open_line(["One two three four five six. ", 5]) as line:
        await line.detect_turns({"type": "semantic_vad", "create_response": False})
        await line.write("Count.")
        await line.next(AUDIO)
        await (line.say("Stop.") if by_voice else line.send("response.cancel"))
        await line.reply()
    [usage] = usages(line)
    assert line.statuses == ["cancelled"] and usage["input_tokens"] > 0
    assert usage["output_tokens"] == counted() - before > 0
