"""A call on the bridge, while upstream does not behave."""

import asyncio
import base64
import os

import pytest

from antiphon_agents import Agent, tool
from antiphon_pipeline.engines import failover
from antiphon_pipeline.engines.bridge.engine import RENEW_BEFORE_SECONDS
from tests.support.bridged import bridged_call, listening, open_bridge, stored
from tests.support.caller import AUDIO, TRANSCRIBED, text_of
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import silence, speech, together
from tests.support.servers import KEY, until

FIRST_EXCHANGE = [("user", "hello there"), ("assistant", "Fine.")]


@pytest.fixture
def with_fallback(monkeypatch):
    monkeypatch.setattr(failover, "PATIENCE_SECONDS", 0.2)
    return {"model": FakeModel("From here."), "settings": {"cascade_fallback": True}}


def go_down(upstream):
    upstream.is_down = True
    upstream.session.drop()


@pytest.mark.parametrize("ending", ["drop", "expire"])
async def test_the_conversation_is_restored_on_a_new_connection(ending):
    async with bridged_call("Fine.", "Good.") as (caller, up):
        await caller.update(instructions="Be kind.")
        await caller.say("hello there")
        await caller.reply()
        up.session.drop() if ending == "drop" else await up.session.expire()
        await caller.say("yes")
        assert await caller.reply() == "Good."
        whole = [*FIRST_EXCHANGE, ("user", "yes"), ("assistant", "Good.")]
        assert len(up.sessions) == 2 and up.session.conversation == whole == stored(caller.thread)
        assert up.session.config["instructions"].endswith("Be kind.") and not caller.errors


async def test_a_session_near_its_cap_is_renewed_in_a_lull():
    async with open_bridge() as (client, up):
        up.lifetime_seconds = RENEW_BEFORE_SECONDS
        async with client.call() as caller:
            await caller.say("hello there")
            await caller.reply()
            await listening(up, 2)
        assert up.session.conversation == FIRST_EXCHANGE and caller.statuses == ["completed"]


async def test_a_turn_that_the_drop_cuts_in_two_is_heard_whole():
    async with bridged_call() as (caller, up):
        await caller.say("one two")
        up.session.drop()
        await caller.say("three four")
        assert await caller.reply() == "Fine."
        assert caller.turns == ["one two three four"]
        assert len(caller.all("input_audio_buffer.speech_started")) == 1


async def test_a_turn_that_was_answered_before_its_transcript_came_keeps_its_place():
    async with bridged_call() as (caller, up):
        up.transcript_seconds = 60
        await caller.say("hello there")
        await caller.reply()
        up.transcript_seconds = 0
        up.session.drop()
        await caller.next(TRANSCRIBED)
        await until(lambda: len(up.session.conversation) == 2)
        assert up.session.conversation == FIRST_EXCHANGE and caller.statuses == ["completed"]


async def test_a_long_turn_is_sent_again_from_its_beginning():
    async with bridged_call() as (caller, up):
        await caller.detect_turns(None)
        await caller.stream(together(speech("hello there"), silence(32)), paced=False)
        await until(lambda: len(up.session.heard) > 32 * 48_000)
        up.session.drop()
        await caller.send("input_audio_buffer.commit")
        assert (await caller.next(TRANSCRIBED, muted=True))["transcript"] == "hello there"


async def test_a_reply_that_the_drop_cuts_off_is_asked_for_again():
    async with bridged_call(["Let me see.", 60], "Good.") as (caller, up):
        await caller.write("Well?")
        await caller.next(AUDIO)
        up.session.drop()
        await caller.reply()
        assert await caller.reply() == "Good."
        assert caller.statuses == ["cancelled", "completed"]


async def test_a_reply_that_is_asked_for_again_keeps_its_overrides():
    async with bridged_call(["Let me see.", 60], "Oui.") as (caller, up):
        await caller.write("Well?", output_modalities=["text"], metadata={"a": "b"})
        await caller.next("response.output_text.delta")
        up.session.drop()
        await caller.reply()
        again = (await caller.next("response.done"))["response"]
    assert (text_of(again), again["metadata"]) == ("Oui.", {"a": "b"}) and not caller.all(AUDIO)


async def test_a_turn_that_cannot_be_transcribed_is_reported():
    async with bridged_call() as (caller, up):
        up.can_transcribe = False
        part = {"type": "input_audio", "audio": base64.b64encode(speech("yes").samples).decode()}
        item = {"type": "message", "role": "user", "content": [part]}
        await caller.send("conversation.item.create", item=item)
        await caller.next("conversation.item.input_audio_transcription.failed", muted=True)
        await caller.send("response.create")
        assert await caller.reply() == Agent.repeat_phrase
    assert caller.failures[0]["code"] == "transcription_failed" and not caller.errors


async def test_a_refused_key_ends_the_call_with_an_error(caplog):
    async with open_bridge(apology="") as (client, _):
        os.environ["OPENAI_API_KEY"] = "sk-wrong"
        async with client.call(KEY) as caller:
            await caller.socket.wait_closed()
    assert [error["code"] for error in caller.errors] == ["upstream_unavailable"]
    assert "answered 401" in caplog.text and "sk-wrong" not in caplog.text


async def test_the_call_goes_on_with_the_cascade(with_fallback):
    async with bridged_call(**with_fallback) as (caller, up):
        await caller.say("hello there")
        await caller.reply()
        go_down(up)
        await caller.say("one two three four")
        assert await caller.reply() == "From here."
        spoken = caller.all("response.done")[0]["response"]["output"][0]["id"]
        await caller.send(
            "conversation.item.truncate", item_id=spoken, content_index=0, audio_end_ms=0
        )
        await caller.next("conversation.item.truncated", muted=True)
    assert with_fallback["model"].shown()[1:] == [*FIRST_EXCHANGE, ("user", "one two three four")]
    assert not caller.errors


async def test_a_call_that_begins_in_an_outage_gets_its_greeting(with_fallback):
    async with open_bridge(greeting="We record calls.", **with_fallback) as (client, up):
        up.is_down = True
        async with client.call(KEY, "events=true") as caller:
            assert [await caller.reply(), await caller.reply()] == ["", "We record calls."]
            assert not caller.all("response.done")[0]["response"]["status_details"]


async def test_audio_that_backs_up_in_an_outage_reaches_the_cascade(with_fallback):
    async with bridged_call(**with_fallback) as (caller, up):
        await caller.detect_turns(None)
        go_down(up)
        await caller.stream(together(silence(32), speech("hello there")), paced=False)
        await caller.send("input_audio_buffer.commit")
        await caller.send("response.create")
        await until(lambda: "completed" in caller.statuses)
    assert caller.turns == ["hello there"] and stored(caller.thread)[-1][1] == "From here."


async def test_the_result_of_a_tool_that_spans_the_outage_is_told(with_fallback):
    has_begun, may_end = asyncio.Event(), asyncio.Event()

    @tool
    async def look() -> str:
        """Look it up."""
        has_begun.set()
        await may_end.wait()
        return "Found."

    async with bridged_call(calls("look"), tools=[look], **with_fallback) as (caller, up):
        await caller.write("Where?")
        await has_begun.wait()
        go_down(up)
        await caller.reply()
        await caller.pause(0.5)
        may_end.set()
        assert await caller.reply() == "From here."
    assert with_fallback["model"].shown()[-1] == ("tool", "Found.")
