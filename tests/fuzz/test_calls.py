"""Whole calls, with a client that sends anything at any time."""

import asyncio
import itertools
from collections import Counter

import anyio.to_thread
import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon_agents import ModelError, tool
from antiphon_pipeline.audio.pcm import Encoding
from tests.support.caller import text_of
from tests.support.fake_model import calls
from tests.support.fake_speech import speech
from tests.support.line import open_line

from .client_events import CALL, ITEM, MALFORMED, RESPONSE, WELL_FORMED
from .inputs import one_of, run, seeded

pytestmark = pytest.mark.virtual_time

ANSWERS = {
    "short": "Fine.",
    "long": ["One two three. ", 0.5, "Shall I go on?"],
    "nothing": [],
    "our tool": ["Wait. ", calls("look_up")],
    "their tool": ["Sure. ", calls("paint")],
    "both tools": [calls("look_up"), calls("paint")],
    "failure": ["Well, ", ModelError("It broke.")],
}
SENDS = st.tuples(st.just("send"), WELL_FORMED, st.integers(1, 3))
ACTIONS = {
    "valid": SENDS,
    "malformed": st.tuples(st.just("send"), MALFORMED, st.just(1)),
    "speech": st.tuples(
        one_of("say", "burst"), one_of("hello there", "Okay.", "Stop.", "I want a")
    ),
    "time": st.tuples(one_of("pause", "wait"), one_of(0.02, 0.1, 0.32, 0.5, 1.2)),
}
KINDS = one_of(*["valid"] * 5, *["time"] * 3, "speech", "speech", "malformed")
STEPS = KINDS.flatmap(lambda kind: ACTIONS[kind])
PLAIN_SESSION = {
    "output_modalities": ["audio"],
    "tool_choice": "auto",
    "tools": [{"type": "function", "name": "paint"}],
    "audio": {
        "input": {"format": {"type": "audio/pcm"}, "transcription": {}, "turn_detection": None},
        "output": {"speed": 1},
    },
}


@pytest.fixture(autouse=True)
def images_load_in_no_time(monkeypatch):
    async def at_once(function, *arguments):
        return function(*arguments)

    monkeypatch.setattr(anyio.to_thread, "run_sync", at_once)


@tool
async def look_up() -> str:
    """Look it up."""
    await asyncio.sleep(0.6)
    return "Found."


def with_real_ids(line, text, back):
    """Each stands for the id that was given out `back` from the end."""
    items = [event["item"] for event in line.all("conversation.item.added")]
    known = {
        ITEM: [item["id"] for item in items],
        CALL: [item["call_id"] for item in items if item["type"] == "function_call"],
        RESPONSE: [event["response"]["id"] for event in line.all("response.created")],
    }
    for placeholder, ids in known.items():
        if ids and isinstance(text, str):
            text = text.replace(placeholder, ids[-back:][0])
    return text


async def perform(line, step):
    if updates := line.all("session.updated"):
        line.encoding = Encoding(updates[-1]["session"]["audio"]["input"]["format"]["type"])
    match step:
        case "send", text, back:
            await line.transmit(with_real_ids(line, text, back))
        case "say", words:
            await line.say(words)
        case "burst", words:
            await line.stream(speech(words), paced=False)
        case "pause", seconds:
            await line.pause(seconds)
        case "wait", seconds:
            await asyncio.sleep(seconds)


async def take_a_plain_turn(line):
    await line.send("session.update", session=PLAIN_SESSION)
    await line.send("input_audio_buffer.clear")
    await asyncio.sleep(60)
    assert len(line.all("response.created")) == len(line.all("response.done"))
    await line.detect_turns({"type": "semantic_vad"})
    line.encoding, answered = Encoding.PCM, len(line.statuses)
    await line.say("Stop.")
    await asyncio.sleep(10)
    assert line.turns[-1] == "Stop."
    assert line.statuses[answered:] == ["completed"]
    assert text_of(line.all("response.done")[-1]["response"]) == "Fine."


async def hold_call(answers, steps, *, hangs_up):
    script = [ANSWERS[name] for name in answers]
    async with open_line(lambda _: script.pop(0) if script else "Fine.", tools=[look_up]) as line:
        await line.update(tools=PLAIN_SESSION["tools"])
        for step in steps:
            await perform(line, step)
        if not hangs_up:
            script.clear()
            await take_a_plain_turn(line)
    sent = len(line.events)
    await asyncio.sleep(60)  # a started tool outlives the call
    assert len(line.events) == sent
    return line


def check_responses(events):
    """Each begins once, ends once, closes what it opened, and sends nothing outside that."""
    running, ended = {}, set()
    for event in events:
        subject, _, stage = event["type"].rpartition(".")
        if event["type"] == "response.created":
            assert event["response"]["id"] not in {*running, *ended}
            running[event["response"]["id"]] = Counter()
        elif event["type"] == "response.done":
            assert not any(running.pop(event["response"]["id"]).values())
            ended.add(event["response"]["id"])
        elif subject.startswith("response."):
            opened = running[event["response_id"]]
            if subject in ("response.output_item", "response.content_part"):
                opened[subject] += 1 if stage == "added" else -1
    assert not running


def check_speech(events):
    """Speech stops, as the same item, before it starts again."""
    marks = [event for event in events if ".speech_st" in event["type"]]
    for mark, stage in zip(marks, itertools.cycle(["started", "stopped"])):
        assert mark["type"].endswith(stage)
    for started, stopped in zip(marks[::2], marks[1::2], strict=False):
        assert started["item_id"] == stopped["item_id"]
        assert started["audio_start_ms"] <= stopped["audio_end_ms"]


def check_thread(line):
    """A client that follows the events ends up with the thread's order and words."""
    order, items, cut, transcripts = [], {}, set(), {}
    for event in line.events:
        match event["type"].removeprefix("conversation.item."):
            case "added":
                previous = event["previous_item_id"]
                assert event["item"]["id"] not in order
                order.insert(order.index(previous) + 1 if previous else 0, event["item"]["id"])
            case "done":
                items[event["item"]["id"]] = event["item"]
            case "input_audio_transcription.completed":
                transcripts[event["item_id"]] = event["transcript"]
            case "deleted":
                order.remove(event["item_id"])
            case "truncated":
                cut.add(event["item_id"])
    shown = [m for m in line.thread.messages if m.id in order or m.text]
    assert [m.id for m in shown] == [i for i in order if items[i].get("role") != "system"]
    for message in shown:
        parts = items[message.id].get("content", [])
        told = "".join(part.get("transcript") or part.get("text", "") for part in parts)
        told = transcripts.get(message.id, told)
        assert told.startswith(message.text) if message.id in cut else told == message.text


def check_model_requests(model):
    """Providers refuse a tool call without its result, and a result without its call."""
    for request in model.requests:
        asked = [m.tool_call.id for m in request.messages if m.tool_call]
        answered = [m.tool_result.call_id for m in request.messages if m.tool_result]
        assert sorted(asked) == sorted(answered)
    assert not model.open_streams


@seeded(60)
@given(
    st.lists(one_of(*ANSWERS), max_size=4), st.lists(STEPS, min_size=6, max_size=25), st.booleans()
)
def test_a_call_keeps_to_the_protocol_whatever_its_client_does(answers, steps, hangs_up):
    line = run(hold_call(answers, steps, hangs_up=hangs_up))
    check_responses(line.events)
    check_speech(line.events)
    check_thread(line)
    check_model_requests(line.model)
    assert {e["message"] for e in line.errors if e["type"] == "server_error"} <= {"It broke."}


async def test_clearing_the_input_drops_half_a_sample_too():
    async with open_line() as line:
        await line.append(b"\0")
        await take_a_plain_turn(line)
