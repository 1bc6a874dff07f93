"""A greeting, and a client that asks for an opening of its own."""

import asyncio

import pytest

from tests.support.caller import AUDIO, text_of
from tests.support.line import open_line

pytestmark = pytest.mark.virtual_time

GREETING = "Welcome to the shop."
REQUEST = {"instructions": "Greet the caller.", "metadata": {"client_event_id": "1"}}


def said(line):
    return [text for event in line.all("response.done") if (text := text_of(event["response"]))]


@pytest.mark.parametrize("seconds", [0, 0.32, 0.8, 2.5])
async def test_there_is_one_opening_and_no_error_whenever_the_client_asks(seconds):
    async with open_line("Hi.", greeting=GREETING) as line:
        await asyncio.sleep(seconds)
        await line.send("response.create", response=REQUEST)
        await line.pause(5)
        assert said(line) == [GREETING] and not line.errors and set(line.statuses) == {"completed"}
        for kind in ("response.created", "response.done"):
            assert line.all(kind)[-1]["response"]["metadata"] == REQUEST["metadata"]
        await line.send("response.create")
        await line.pause(2)
        assert said(line) == [GREETING, "Hi."]


async def test_a_request_well_after_the_greeting_goes_to_the_model():
    async with open_line("Still there?", greeting=GREETING) as line:
        await line.pause(6)
        await line.send("response.create", response=REQUEST)
        await line.pause(2)
    assert said(line) == [GREETING, "Still there?"]


@pytest.mark.parametrize(("is_late", "heard"), [(False, ["Noon."]), (True, [GREETING, "Noon."])])
async def test_a_client_that_begins_with_a_question_gets_its_answer(is_late, heard):
    async with open_line("Noon.", greeting=GREETING) as line:
        if is_late:
            await line.next(AUDIO)
        await line.write("What time is it?")
        await line.pause(5)
    assert said(line) == heard and not line.errors


async def test_a_session_has_no_null_where_openai_leaves_a_field_out():
    async with open_line() as line:
        session = await line.update(audio={"input": {"noise_reduction": {"type": "far_field"}}})
    assert session["audio"]["input"]["transcription"] == {}
    assert session["audio"]["input"]["noise_reduction"] == {"type": "far_field"}
    assert [key for key, value in session.items() if value is None] == ["tracing"]


async def test_a_question_is_answered_when_the_client_cancels_the_greeting_before_it():
    async with open_line("Noon.", greeting=GREETING) as line:
        greeting_id = (await line.next(AUDIO))["response_id"]
        await line.write("What time is it?")
        await line.send("response.cancel", response_id=greeting_id)
        await line.pause(3)
    assert said(line)[-1] == "Noon."
