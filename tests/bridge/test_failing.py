"""Whatever upstream does, the caller hears something, and its tokens are counted."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial

import pytest
from prometheus_client import REGISTRY

from antiphon_agents import Agent
from antiphon_agents.realtime.upstream import Upstream
from antiphon_gateway.errors import ApiError
from antiphon_pipeline.engines.apology import RECORDED_WORDS
from antiphon_pipeline.engines.bridge.engine import Bridge
from antiphon_pipeline.engines.cascade.engine import Cascade
from antiphon_pipeline.engines.failover import Failover
from tests.support.bridged import listening
from tests.support.caller import AUDIO, TRANSCRIBED, text_of
from tests.support.line import open_line
from tests.support.upstream import UPSTREAM_KEY, USAGE, open_upstream
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

FAILED = "conversation.item.input_audio_transcription.failed"
FAULT = RuntimeError("private_detail")


@pytest.fixture
def bridged_line(monkeypatch):
    """With no gateway around it, since a database would not follow the virtual clock."""

    @asynccontextmanager
    async def open_it(*answers, has_fallback=False, **agent_options):
        def create(agent, thread, speech, emit, *, pace, speculate):
            bridge = partial(Bridge, agent, thread, Upstream.at(up.url), pace=pace)
            cascade = partial(Cascade, agent, thread, speech, pace=pace)
            return Failover(bridge, cascade, emit) if has_fallback else bridge(emit)

        monkeypatch.setenv("OPENAI_API_KEY", UPSTREAM_KEY)
        monkeypatch.setattr("tests.support.line.Cascade", create)
        async with (
            open_upstream(*answers) as up,
            open_line("From here.", **{"apology": "Pardon me."} | agent_options) as line,
        ):
            await listening(up, 1)
            yield line, up

    return open_it


def go_down(upstream):
    upstream.is_down = True
    upstream.session.drop()


@pytest.mark.parametrize("fault", [FAULT, [], ""], ids=["failed", "nothing", "no words"])
async def test_a_failed_or_empty_response_is_asked_for_once_more(bridged_line, fault, caplog):
    async with bridged_line(fault, "Good.", fault) as (line, _):
        await line.say("hello there")
        assert (await line.reply()).strip() == "Good."
        await line.write("Well?")
        done = (await line.next("response.done"))["response"]
    assert line.statuses == ["completed", "failed"] and text_of(done).strip() == "Pardon me."
    assert done["status_details"]["error"]["code"] == "model_failed"
    assert "Upstream failed" in caplog.text and "private_detail" not in json.dumps(line.events)


async def test_a_response_that_fails_after_some_words_is_not_said_twice(bridged_line):
    async with bridged_line(["It is", FAULT]) as (line, _):
        await line.write("Well?")
        assert await line.reply() == "It is Pardon me."


async def test_a_written_response_that_fails_gets_no_apology(bridged_line):
    async with bridged_line(FAULT) as (line, _):
        await line.write("Well?", output_modalities=["text"])
        assert (await line.reply(), line.statuses) == ("", ["failed"])


@pytest.mark.parametrize(
    ("fault", "recital", "words", "seconds"),
    [
        (FAULT, [FAULT], RECORDED_WORDS, 1),
        (1000, None, "Pardon me.", 11),
        (1000, [1000], RECORDED_WORDS, 14),
    ],
)
async def test_the_apology_is_heard_even_if_upstream_cannot_say_it(
    bridged_line, fault, recital, words, seconds
):
    async with bridged_line(fault) as (line, up):
        up.recital = recital
        await line.write("Well?")
        asked = now()
        assert (await line.next(AUDIO))["at"] - asked < seconds
        assert (await line.reply(), line.statuses) == (words, ["failed"])
        up.answers = ["Good."]
        await line.write("Well?")
        assert await line.reply() == "Good."
        assert up.session.conversation == line.stored


async def test_a_turn_that_upstream_does_not_answer_is_asked_about(bridged_line):
    async with bridged_line() as (line, up):
        up.ignores_turns = True
        await line.say("hello there")
        await line.next(AUDIO, within=4.5)
        await line.pause(20)
    assert line.statuses == ["completed"]


@pytest.mark.parametrize("is_written", [True, False])
async def test_an_outage_gets_an_apology_and_afterwards_the_answer(bridged_line, is_written):
    async with bridged_line() as (line, up):
        go_down(up)
        await (line.write("hello there") if is_written else line.say("hello there"))
        await line.next(AUDIO, within=4.5)
        await line.pause(6)
        up.is_down = False
        await line.pause(10)
    said = [text for role, text in line.stored if role == "assistant"]
    assert said == [RECORDED_WORDS, "Fine."] and line.statuses[-2:] == ["failed", "completed"]


async def test_a_connection_that_breaks_at_every_response_gets_an_apology(bridged_line):
    async with bridged_line(1000) as (line, up):
        up.drops_at_responses = True
        await line.write("Well?")
        await line.next(AUDIO, within=6)


async def test_a_call_that_upstream_leaves_for_good_ends_after_an_apology(bridged_line):
    with pytest.raises(ApiError, match="unavailable"):
        async with bridged_line() as (line, up):
            go_down(up)
            times = [now()]
            await asyncio.sleep(45)
    times += [event["at"] for event in line.all(AUDIO)]
    assert max(later - times[index] for index, later in enumerate(times[1:])) < 11
    assert line.stored[-1] == ("assistant", RECORDED_WORDS) and times[-1] - times[0] > 30


@pytest.mark.parametrize("stalls", [True, False])
async def test_a_turn_with_no_transcript_is_answered_since_upstream_heard_it(bridged_line, stalls):
    async with bridged_line() as (line, up):
        up.can_transcribe, up.transcript_seconds = stalls, 1000
        await line.say("hello there")
        await line.next(FAILED, within=17)
        await line.pause(2)
        assert line.stored == [("assistant", "Fine.")]
        up.can_transcribe, up.transcript_seconds = True, 0
        up.session.drop()
        await line.next(TRANSCRIBED)
        await line.pause(5)
        assert up.session.conversation == [("user", "hello there"), ("assistant", "Fine.")]


async def test_the_cascade_asks_for_a_turn_that_neither_engine_transcribed(bridged_line):
    async with bridged_line(1000, has_fallback=True) as (line, up):
        up.can_transcribe, line.speech.transcriber.seconds = False, 1000
        await line.say("hello there")
        await line.next("response.created")
        go_down(up)
        assert [await line.reply(), await line.reply()] == ["", ""]
        await line.pause(1)
        await line.send("antiphon.ping")
        await line.next("antiphon.pong", within=0.1)
        assert (await line.reply(), line.model.requests) == (Agent.repeat_phrase, [])


@pytest.mark.parametrize("by_voice", [True, False])
async def test_a_cancelled_response_is_counted_once(bridged_line, by_voice):
    def counted(kind):
        labels = {"model": "upstream", "kind": kind}
        return REGISTRY.get_sample_value("antiphon_tokens_total", labels) or 0

    before = {kind: counted(kind) for kind in ("input", "output")}
    async with bridged_line(["One two.", 5], "Fine.") as (line, _):
        await line.write("Count.")
        await line.next(AUDIO)
        await (line.say("stop") if by_voice else line.send("response.cancel"))
        await line.reply()
        by_voice or await line.send("response.create")
        await line.reply()
    usages = [event["response"]["usage"] for event in line.all("response.done")]
    assert line.statuses == ["cancelled", "completed"] and usages[0]["output_tokens"] > 0
    for kind, earlier in before.items():
        total = sum(usage[f"{kind}_tokens"] for usage in usages)
        assert total == counted(kind) - earlier == 2 * USAGE[f"{kind}_tokens"]
