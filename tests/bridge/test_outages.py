"""A call on the bridge, while upstream does not behave."""

import json
import os

import pytest

from antiphon_pipeline import failover
from antiphon_pipeline.bridge.engine import RENEW_BEFORE_SECONDS
from tests.support.bridged import bridged_call, listening, open_bridge, stored
from tests.support.caller import AUDIO
from tests.support.fake_model import FakeModel
from tests.support.servers import KEY

FIRST_EXCHANGE = [("user", "hello there"), ("assistant", "Fine.")]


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


async def test_a_reply_that_the_drop_cuts_off_is_asked_for_again():
    async with bridged_call(["Let me see.", 60], "Good.") as (caller, up):
        await caller.write("Well?")
        await caller.next(AUDIO)
        up.session.drop()
        await caller.reply()
        assert await caller.reply() == "Good."
        assert caller.statuses == ["cancelled", "completed"]


async def test_a_failed_response_is_reported_without_its_details(caplog):
    async with bridged_call(RuntimeError("private_detail"), "Good.") as (caller, _):
        await caller.write("Well?")
        await caller.reply()
        await caller.write("Well?")
        assert await caller.reply() == "Good."
    assert [error["code"] for error in caller.errors] == ["model_failed"]
    assert "private_detail" in caplog.text and "private_detail" not in json.dumps(caller.events)


async def test_a_refused_key_ends_the_call_with_an_error(caplog):
    async with open_bridge() as (client, _):
        os.environ["OPENAI_API_KEY"] = "sk-wrong"
        async with client.call(KEY) as caller:
            await caller.socket.wait_closed()
    assert [error["code"] for error in caller.errors] == ["upstream_unavailable"]
    assert "answered 401" in caplog.text and "sk-wrong" not in caplog.text


async def test_the_call_goes_on_with_the_cascade(monkeypatch):
    monkeypatch.setattr(failover, "PATIENCE_SECONDS", 0.2)
    model, settings = FakeModel("From here."), {"cascade_fallback": True}
    async with bridged_call(model=model, settings=settings) as (caller, up):
        await caller.say("hello there")
        await caller.reply()
        up.is_down = True
        up.session.drop()
        await caller.say("one two three four")
        assert await caller.reply() == "From here."
    assert model.shown()[1:] == [*FIRST_EXCHANGE, ("user", "one two three four")]
    assert not caller.errors
