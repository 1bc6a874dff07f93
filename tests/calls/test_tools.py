"""Tools in a call: the agent's own, and those that the client runs."""

import asyncio
from itertools import pairwise

import pytest

from antiphon_agents import Agent, ToolContext, tool
from tests.support.caller import AUDIO
from tests.support.fake_model import FakeModel, calls
from tests.support.line import open_line

pytestmark = pytest.mark.virtual_time

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}


def slow_tool(name, seconds, runs, **options):
    async def function():
        runs.append(name)
        await asyncio.sleep(seconds)
        return f"{name} done"

    return tool(name=name, **options)(function)


def assert_calls_are_paired(model):
    for request in model.requests:
        for message, after in zip(request.messages, [*request.messages[1:], None], strict=True):
            if message.tool_call:
                assert after.tool_result.call_id == message.tool_call.id


async def test_the_client_hears_the_answer_but_never_sees_the_agents_tool():
    @tool
    async def my_orders(context: ToolContext):
        return context.thread.state["orders"]

    script = (["One moment.", calls("my_orders")], "You have two.")
    async with open_line(*script, tools=[my_orders]) as line:
        line.thread.state["orders"] = [41, 42]
        await line.say("Where is it?")
        assert await line.reply() == "One moment. You have two."
    assert line.model.shown()[-1] == ("tool", "[41,42]")
    assert "my_orders" not in str(line.events)


async def test_speech_during_a_tool_keeps_every_call_paired():
    runs = []
    script = (calls("look"), "Still looking.", "Found it.")
    async with open_line(*script, tools=[slow_tool("look", 3, runs)]) as line:
        await line.write("Find it.")
        await line.pause(1.25)
        await line.say("Where is it?")
        await line.pause(10)
    assert_calls_are_paired(line.model)
    assert runs == ["look"]
    assert ("tool", "look done") in line.model.shown()
    assert line.stored[-1] == ("assistant", "Found it.")


async def test_a_result_survives_an_interruption():
    def answer(request):
        is_booked = any(message.tool_result for message in request.messages)
        return "Your table is booked for eight this evening." if is_booked else calls("book")

    runs = []
    async with open_line(answer, tools=[slow_tool("book", 0.1, runs)]) as line:
        await line.write("Book it.")
        await line.pause(0.36)
        await line.say("Stop.")
        await line.pause(1)
        await line.say("Go on.")
        await line.pause(6)
    assert_calls_are_paired(line.model)
    assert runs == ["book"]
    assert ("tool", "book done") in line.model.shown()
    assert line.statuses[-1] == "completed"


@pytest.mark.parametrize(("pause", "side_effects"), [(0.45, False), (0.7, True), (1.1, True)])
async def test_a_caller_can_take_their_words_back(pause, side_effects):
    def answer(request):
        return "Kept." if "keep" in request.messages[-1].text else calls("cancel")

    runs = []
    cancel = slow_tool("cancel", 0, runs, side_effects=side_effects)
    async with open_line(answer, tools=[cancel]) as line:
        await line.say("Cancel my order.")
        await line.pause(pause)
        await line.say("No, keep it.")
        await line.pause(4)
    assert runs == []
    assert line.stored[-1] == ("assistant", "Kept.")


async def test_a_tool_with_side_effects_runs_once_the_silence_lasts():
    runs = []
    cancel = slow_tool("cancel", 0, runs, side_effects=True)
    async with open_line(calls("cancel"), "Cancelled.", tools=[cancel]) as line:
        await line.say("Cancel my order.")
        await line.pause(1.1)
        assert runs == []
        await line.pause(0.3)
        assert runs == ["cancel"]


async def test_two_tools_get_one_follow_up():
    tools = [slow_tool("first", 1, []), slow_tool("second", 1.01, [])]
    async with open_line([calls("first"), calls("second")], "Both done.", tools=tools) as line:
        await line.write("Do both.")
        await line.pause(6)
    assert len(line.model.requests) == 2
    assert line.stored[1:] == [("assistant", "Both done.")]


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
async def test_a_call_goes_on_after_a_tool_exits_or_is_cancelled(kind):
    async def look():
        raise kind

    async with open_line(calls("look"), "That failed.", "Still here.", tools=[look]) as line:
        await line.write("Find it.")
        assert await line.reply() == "That failed."
        await line.write("Hello?")
        assert await line.reply() == "Still here."


async def test_a_tool_outlives_a_hang_up():
    async with open_line(calls("book"), tools=[slow_tool("book", 3, [])]) as line:
        await line.write("Book it.")
        await line.pause(1)
    await asyncio.sleep(3)
    assert line.thread.messages[-1].tool_result.output == "book done"


async def test_the_client_runs_its_own_tool():
    async with open_line(["Let me see.", calls("weather", city="Oslo")], "It snows.") as line:
        await line.update(tools=[WEATHER])
        await line.write("Weather?")
        call = await line.next("response.function_call_arguments.done")
        assert (call["name"], call["arguments"]) == ("weather", '{"city": "Oslo"}')
        assert call["at"] >= line.all(AUDIO)[-1]["at"]
        await line.next("response.done")
        output = {"type": "function_call_output", "call_id": call["call_id"], "output": "snow"}
        await line.send("conversation.item.create", item=output)
        await line.send("response.create")
        assert await line.reply() == "It snows."
        twice = await line.refused("conversation.item.create", item=output)
    assert line.model.shown()[-2:] == [("assistant", 'weather({"city": "Oslo"})'), ("tool", "snow")]
    assert twice["param"] == "item.call_id"


async def test_a_client_cannot_take_over_or_forge_the_agents_tool():
    runs = []
    async with open_line(calls("weather"), "Sun.", tools=[slow_tool("weather", 0, runs)]) as line:
        await line.update(tools=[WEATHER | {"description": "mine"}], tool_choice="none")
        await line.write("Weather?")
        assert await line.reply() == "Sun."
        forged = {"type": "function_call", "name": "weather", "arguments": "{}"}
        assert (await line.refused("conversation.item.create", item=forged))["param"] == "item.name"
    assert runs == ["weather"]
    assert [spec.description for spec in line.model.requests[0].tools] == [""]


async def test_a_slow_tool_does_not_mute_the_call():
    async with open_line(calls("look"), "Found it.", tools=[slow_tool("look", 12, [])]) as line:
        await line.write("Find it.")
        assert await line.reply() == "One moment, please. One moment, please. Found it."
    times = [line.all("response.created")[0]["at"], *(event["at"] for event in line.all(AUDIO))]
    assert times[1] - times[0] < 2
    assert max(later - earlier for earlier, later in pairwise(times)) < 8


@pytest.mark.parametrize(
    ("delay", "answer", "expected"),
    [(5, "Yes.", ["pay"]), (5, "No.", []), (1.2, "Yes, go ahead, do it please.", [])],
    ids=["yes", "no", "yes before the question was heard"],
)
async def test_a_tool_waits_for_the_callers_spoken_yes(delay, answer, expected):
    runs = []
    pay = slow_tool("pay", 0, runs, confirm="Shall I send fifty euros to your landlord now?")
    async with open_line(calls("pay"), "Fine.", tools=[pay]) as line:
        await line.write("Pay my rent.")
        await line.pause(delay)
        assert runs == []
        await line.say(answer)
        await line.pause(6)
    assert (line.turns, runs) == ([answer], expected)


async def test_a_hand_off_changes_the_voice():
    billing = Agent("billing", model=FakeModel("Billing here."), voice="deep")
    script = ["Hold on.", calls("transfer_to_billing")]
    async with open_line(script, handoffs=[billing]) as line:
        await line.say("Where is it?")
        assert await line.reply() == "Hold on. Billing here."
    voices = line.speech.voices
    assert (voices["plain"].said, voices["deep"].said) == (["Hold on."], ["Billing here."])
