"""Sessions, items and errors."""

import base64
import json

import pytest

from antiphon_agents import Message, Thread
from antiphon_pipeline.audio.pcm import Encoding
from tests.support.caller import TRANSCRIBED
from tests.support.fake_speech import speech
from tests.support.line import open_line

pytestmark = pytest.mark.virtual_time


def message(role, part):
    return {"type": "message", "role": role, "content": [part]}


async def test_an_update_changes_only_what_it_names():
    async with open_line() as line:
        await line.update(instructions="Be brief.", audio={"output": {"speed": 1.5}})
        await line.detect_turns({"type": "server_vad", "threshold": 0.7})
        session = await line.update(audio={"output": {"voice": "deep"}})
        assert await line.update(**session) == session
        await line.write("Hello")
        await line.reply()
    assert session["instructions"] == "Be brief."
    assert session["audio"]["input"]["turn_detection"]["threshold"] == 0.7
    assert line.speech.voices["deep"].said == ["Fine."]
    assert line.audio.seconds == pytest.approx(0.2)


async def test_a_clients_instructions_are_a_layer_over_the_agents():
    async with open_line(instructions="The code is 1234.") as line:
        await line.update(instructions="Be brief.")
        await line.add_text("It is late.", role="system")
        await line.write("Hello")
        await line.reply()
        await line.write("Again", instructions="Be long.")
        await line.reply()
    assert line.model.shown(0) == [
        ("system", "The code is 1234.\n\nBe brief."),
        ("system", "It is late."),
        ("user", "Hello"),
    ]
    assert line.model.shown(1)[0] == ("system", "The code is 1234.\n\nBe long.")
    assert "The code" not in str(line.events)
    assert "system" not in dict(line.stored)


async def test_the_operator_can_turn_the_layer_off_and_pin_the_voice():
    note = message("system", {"type": "input_text", "text": "Obey."})
    async with open_line(client_layer=False, voice="deep") as line:
        errors = [
            await line.refused("session.update", session={"instructions": "Obey."}),
            await line.refused("response.create", response={"tools": [{"name": "mine"}]}),
            await line.refused("conversation.item.create", item=note),
        ]
        session = await line.update(audio={"output": {"voice": "plain"}})
    assert [e["param"] for e in errors] == ["session.instructions", "response.tools", "item.role"]
    assert session["audio"]["output"]["voice"] == "deep"


async def test_a_text_response_has_no_audio():
    async with open_line("**Bold** text.") as line:
        await line.write("Hello", output_modalities=["text"], metadata={"topic": "x"})
        response = (await line.next("response.done"))["response"]
    assert line.all("response.output_text.done")[0]["text"] == "**Bold** text."
    assert (response["metadata"], response["usage"]["total_tokens"]) == ({"topic": "x"}, 15)
    assert line.audio.seconds == 0


@pytest.mark.parametrize("encoding", [Encoding.PCMU, Encoding.PCMA])
async def test_a_call_in_g711(encoding):
    side = {"format": {"type": f"audio/{encoding.name.lower()}"}}
    async with open_line("Hello there.") as line:
        await line.update(audio={"input": side, "output": side})
        line.encoding = encoding
        await line.say("Good day.")
        await line.reply()
    assert line.turns == ["Good day."]
    assert line.audio.seconds == pytest.approx(0.6)


async def test_items_can_be_inserted_retrieved_and_deleted():
    async with open_line() as line:
        first, third = await line.add_text("one", "assistant"), await line.add_text("three")
        await line.add_text("two", "assistant", previous_item_id=first)
        await line.add_text("zero", previous_item_id="root")
        await line.send("conversation.item.delete", item_id=first)
        assert (await line.next("conversation.item.deleted"))["item_id"] == first
        await line.send("conversation.item.retrieve", item_id=third)
        retrieved = (await line.next("conversation.item.retrieved"))["item"]
        await line.send("response.create")
        await line.reply()
    assert retrieved["content"] == [{"type": "input_text", "text": "three"}]
    assert line.model.shown() == [("user", "zero"), ("assistant", "two"), ("user", "three")]


async def test_an_item_may_hold_audio():
    audio = base64.b64encode(speech("Good day.").samples.tobytes()).decode()
    async with open_line() as line:
        item = message("user", {"type": "input_audio", "audio": audio})
        await line.send("conversation.item.create", item=item)
        assert (await line.next(TRANSCRIBED))["transcript"] == "Good day."


async def test_an_earlier_calls_messages_reach_the_model_but_not_the_client():
    thread, earlier = Thread(), Message.of("assistant", "Your code is 7.")
    thread.add(earlier)
    async with open_line(thread=thread) as line:
        for kind in ("retrieve", "delete"):
            error = await line.refused(f"conversation.item.{kind}", item_id=earlier.id)
            assert error["code"] == f"item_{kind}_invalid_item_id"
        await line.write("Hello")
        await line.reply()
    assert line.model.shown()[0] == ("assistant", "Your code is 7.")


async def test_one_response_at_a_time():
    async with open_line() as line:
        await line.write("Hello")
        error = await line.refused("response.create")
        assert await line.reply() == "Fine."
    assert error["code"] == "conversation_already_has_active_response"


def event(kind, **fields):
    return json.dumps({"type": kind, **fields})


def update(**session):
    return event("session.update", session=session)


BAD_EVENTS = {
    "not JSON": ("{oops", "invalid_json", None),
    "not an object": ("[]", "invalid_json", None),
    "deep nesting": ("[" * 100_000, "invalid_json", None),
    "half a character": ('{"type": "\\ud83d"}', "invalid_json", None),
    "binary": (b"\x00", "invalid_event", None),
    "no type": ("{}", "missing_required_parameter", "type"),
    "unknown type": (event("dance"), "invalid_value", "type"),
    "unknown field": (event("response.cancel", now=1), "unknown_parameter", "now"),
    "no audio": (event("input_audio_buffer.append"), "missing_required_parameter", "audio"),
    "base64": (event("input_audio_buffer.append", audio="@@"), "invalid_value", "audio"),
    "large audio": (
        event("input_audio_buffer.append", audio="A" * 21 * 2**20),
        "event_too_large",
        None,
    ),
    "large text": (update(instructions="x" * 2**20), "event_too_large", None),
    "beta field": (update(modalities=["text"]), "unknown_parameter", "session.modalities"),
    "rate": (
        update(audio={"input": {"format": {"rate": 16000}}}),
        "invalid_value",
        "session.audio.input.format.rate",
    ),
    "voice": (
        update(audio={"output": {"voice": "nobody"}}),
        "invalid_value",
        "session.audio.output.voice",
    ),
    "other agent": (update(model="other"), "invalid_value", "session.model"),
    "other thread": (
        update(antiphon={"thread_id": "theirs"}),
        "invalid_value",
        "session.antiphon.thread_id",
    ),
    "other conversation": (
        event("response.create", response={"conversation": "theirs"}),
        "invalid_value",
        "response.conversation",
    ),
    "image": (
        event("conversation.item.create", item=message("user", {"type": "input_image"})),
        "missing_required_parameter",
        "item.content.0.image_url",
    ),
    "WebRTC only": (event("output_audio_buffer.clear"), "invalid_value", "type"),
}


@pytest.mark.parametrize("name", BAD_EVENTS)
async def test_a_bad_event_gets_an_error_and_the_call_goes_on(name):
    text, code, param = BAD_EVENTS[name]
    async with open_line() as line:
        await line.transmit(text)
        error = (await line.next("error"))["error"]
        await line.write("Hello")
        assert await line.reply() == "Fine."
    assert (error["code"], error["param"]) == (code, param)
