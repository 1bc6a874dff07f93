"""Responses beyond the usual one, sessions without any, and images."""

import base64

import pytest

from antiphon_agents import Image, tool
from tests.support.caller import AUDIO, TRANSCRIBED, text_of
from tests.support.fake_model import calls
from tests.support.files import PNG
from tests.support.line import open_line

pytestmark = pytest.mark.virtual_time

ASIDE = {"conversation": "none", "output_modalities": ["text"]}


def message(*parts):
    return {"type": "message", "role": "user", "content": list(parts)}


def image(data=PNG):
    url = f"data:image/png;base64,{base64.b64encode(data).decode()}"
    return {"type": "input_image", "image_url": url}


async def test_an_out_of_band_response_runs_beside_the_spoken_one_and_leaves_no_trace():
    async with open_line("One two three four five six.", "Billing") as line:
        await line.write("My bill.")
        await line.next(AUDIO)
        asked = {"instructions": "Classify.", "metadata": {"job": "topic"}}
        await line.send("response.create", response=ASIDE | asked)
        aside = (await line.next("response.done"))["response"]
        assert await line.reply() == "One two three four five six."
    assert (text_of(aside), aside["conversation_id"]) == ("Billing", None)
    assert aside["metadata"] == {"job": "topic"}
    assert line.model.shown() == [("system", "Classify."), ("user", "My bill.")]
    assert len(line.stored) == len(line.all("conversation.item.done")) == 2


async def test_an_input_takes_the_place_of_the_conversation():
    async with open_line("Fine.") as line:
        first, _ = await line.add_text("First."), await line.add_text("Second.")
        given = [
            {"type": "item_reference", "id": first},
            message({"type": "input_text", "text": "New."}),
        ]
        await line.send("response.create", response={"input": given})
        assert await line.reply() == "Fine."
        unknown = {"input": [{"type": "item_reference", "id": "nothing"}]}
        assert (await line.refused("response.create", response=unknown))[
            "param"
        ] == "response.input"
    assert line.model.shown() == [("user", "First. New.")]
    assert [text for _, text in line.stored] == ["First.", "Second.", "Fine."]


async def test_out_of_band_responses_run_none_of_the_agents_tools_and_are_limited():
    ran = []

    @tool
    async def refund() -> None:
        """Refund the order."""
        ran.append(True)

    async with open_line(calls("refund"), tools=[refund]) as line:
        for _ in range(4):
            await line.send("response.create", response=ASIDE)
        fifth = await line.refused("response.create", response=ASIDE)
        await line.send(
            "response.cancel", response_id=line.all("response.created")[2]["response"]["id"]
        )
        await line.pause(1)
    assert fifth["code"] == "rate_limit_exceeded"
    assert line.statuses == ["cancelled", *["completed"] * 3]
    assert not ran and not line.model.requests[0].tools and not line.thread.messages


async def test_the_idle_timeout_runs_from_the_end_of_playback():
    async with open_line("One two three.", "Hello?") as line:
        await line.detect_turns({"type": "server_vad", "idle_timeout_ms": 5000})
        await line.write("Count.")
        done = await line.next("response.done")
        timeout = await line.next("input_audio_buffer.timeout_triggered")
        assert timeout["at"] - done["at"] == pytest.approx(5)
        assert timeout["audio_end_ms"] - timeout["audio_start_ms"] == 5000
        assert await line.reply() == "Hello?"
        await line.detect_turns({"type": "server_vad", "idle_timeout_ms": None})
        await line.pause(12)
    assert len(line.statuses) == 2


async def test_a_transcription_session_never_answers():
    async with open_line() as line:
        session = await line.update(type="transcription")
        assert session["object"] == "realtime.transcription_session"
        assert list(session["audio"]) == ["input"]
        await line.say("hello there")
        assert (await line.next(TRANSCRIBED))["transcript"] == "hello there"
        await line.refused("response.create")
        await line.refused("session.update", session={"type": "realtime"})
        await line.pause(3)
    assert not line.model.requests and not line.statuses


async def test_an_image_reaches_the_model_but_is_not_echoed():
    async with open_line("A dot.") as line:
        item = message({"type": "input_text", "text": "This?"}, image(PNG + bytes(2 * 2**20)))
        await line.send("conversation.item.create", item=item)
        await line.send("response.create")
        assert await line.reply() == "A dot."
    assert isinstance(line.model.requests[0].messages[-1].content[1], Image)
    assert line.all("conversation.item.done")[0]["item"]["content"][1] == {"type": "input_image"}


@pytest.mark.parametrize("part", [image(b"No picture."), image() | {"image_url": "dot.png"}])
async def test_an_image_must_be_one_and_come_as_data(part, tmp_path):
    (tmp_path / "dot.png").write_bytes(PNG)
    async with open_line() as line:
        error = await line.refused("conversation.item.create", item=message(part))
    assert error["param"].startswith("item.content") and not line.thread.messages
