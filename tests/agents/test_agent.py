import asyncio
import subprocess
import sys
from typing import Literal

import pytest

from antiphon_agents import (
    Agent,
    ConfigError,
    InputError,
    Message,
    ModelError,
    Reply,
    Start,
    TextDelta,
    ToolCall,
    ToolContext,
    ToolResult,
    tool,
)
from tests.support.fake_model import FakeModel, calls


@tool
def quote(city: str, context: ToolContext, speed: Literal["slow", "fast"] = "slow") -> dict:
    """Price a delivery.

    Args:
        city: Where it goes.
    """
    context.thread.state["city"] = city
    return {"euros": 9 if speed == "fast" else 4}


def test_a_tool_is_described_by_its_signature_and_docstring():
    schema = quote.spec.parameters
    assert (quote.spec.name, quote.spec.description) == ("quote", "Price a delivery.")
    assert (list(schema["properties"]), schema["required"]) == (["city", "speed"], ["city"])
    assert schema["properties"]["city"]["description"] == "Where it goes."
    assert schema["properties"]["speed"]["enum"] == ["slow", "fast"]


async def test_a_stream_has_text_tools_and_the_reply():
    model = FakeModel(["Wait.", calls("quote", city="Oslo", speed="fast")], "Nine.")
    events = [event async for event in Agent("a", tools=[quote], model=model).stream("Price?")]
    kinds = [Start, TextDelta, ToolCall, ToolResult, TextDelta, Reply]
    assert [type(event) for event in events] == kinds
    assert events[3].output == '{"euros":9}'
    assert (events[-1].text, events[-1].thread.state) == ("Wait.\n\nNine.", {"city": "Oslo"})


@pytest.mark.virtual_time
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (calls("quote", speed="warp"), "city: Field required"),
        (ToolCall("c", "quote", "{oops"), "Invalid JSON"),
        (calls("missing"), "no tool named"),
        (calls("broken"), "The tool failed."),
        (calls("endless"), "no answer in 30 s"),
    ],
)
async def test_a_tool_call_that_fails_is_explained_to_the_model(call, words):
    async def broken():
        return 1 / 0

    async def endless():
        await asyncio.Event().wait()

    model = FakeModel(call, "Sorry.")
    reply = await Agent("a", tools=[quote, broken, endless], model=model).run("Go")
    assert reply.text == "Sorry."
    assert words in model.shown()[-1][1]


async def test_a_model_cannot_call_tools_for_ever():
    model = FakeModel(calls("quote", city="Oslo"))
    with pytest.raises(ModelError, match="8 rounds"):
        await Agent("a", tools=[quote], model=model).run("Go")
    assert model.requests[-1].tool_choice == "none"


async def test_a_named_thread_is_remembered_and_others_are_not():
    model = FakeModel()
    agent = Agent("a", "Be brief.", model=model)
    for text, thread in [("One", "t1"), ("Other", "t2"), ("Loose", None), ("Two", "t1")]:
        await agent.run(text, thread=thread)
    assert [text for _, text in model.shown()] == ["Be brief.", "One", "Fine.", "Two"]


async def test_a_long_thread_is_shown_from_a_recent_user_turn():
    model = FakeModel()
    model.history_tokens = 400
    agent, thread = Agent("a", model=model), None
    for number in range(100):
        thread = (await agent.run(f"Question {number}", thread=thread)).thread
    assert len(thread.messages) == 200
    assert 20 < len(model.shown()) < 60
    assert (model.shown()[0][0], model.shown()[-1][1]) == ("user", "Question 99")


def test_mistakes_in_a_definition_are_named():
    with pytest.raises(ConfigError, match="two tools named quote"):
        Agent("a", tools=[quote, tool(name="quote")(lambda: 1)])
    with pytest.raises(ConfigError, match="named parameters"):
        tool(name="any")(lambda *words: 1)


def test_importing_the_library_loads_no_audio_or_inference():
    code = "import sys, antiphon_agents; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "numpy", "onnxruntime", "ctranslate2", "xllamacpp"} & set(loaded)


async def test_a_subclass_sets_up_each_thread_once():
    class Shop(Agent):
        name = "shop"
        instructions = "Sell."

        async def setup(self, thread):
            thread.state["visits"] = thread.state.get("visits", 0) + 1
            thread.add(Message.of("system", "The shop is open."))

        @tool
        def sign(self):
            return self.name

    model = FakeModel(calls("sign"), "Fine.")
    for thread in ("t1", "t2", "t1"):
        reply = await Shop(model=model).run("Hi", thread=thread)
        assert reply.thread.state == {"visits": 1}
    assert [text for _, text in model.shown()[:2]] == ["Sell.", "The shop is open."]
    assert ("tool", "shop") in model.shown()


async def test_a_stream_ends_with_a_failure_and_keeps_the_message():
    agent = Agent("a", model=FakeModel(ModelError("Down.")))
    start, failure = [event async for event in agent.stream("Hello", thread="t")]
    assert (start.thread_id, str(failure.error)) == ("t", "Down.")
    assert [message.text for message in (await agent.thread("t")).messages] == ["Hello"]


async def test_a_logger_gets_every_event_and_cannot_break_the_answer():
    def log(event):
        logged.append(event)
        raise OSError("The disk is full.")

    logged, model = [], FakeModel(calls("quote", city="Oslo"), "<think>Hm</think>Four.")
    agent = Agent("a", tools=[quote], model=model, logger=log)
    assert [event async for event in agent.stream("Go")] == logged
    kinds = ["start", "tool_call", "tool_result", "reasoning", "text", "reply"]
    assert [event.type for event in logged] == kinds


async def test_a_message_keeps_its_name_and_tags():
    model = FakeModel()
    reply = await Agent("a", model=model).run(Message.of("user", "Hi", name="Zoë", tags=["vip"]))
    asked, answered = reply.thread.messages
    assert (asked.name, asked.tags, answered.name) == ("Zoë", {"vip"}, "a")
    assert model.shown() == [("user", "Zoë: Hi")]


async def test_an_agent_with_tools_uses_its_model_for_tools():
    agent = Agent("a", model=FakeModel("Usual."), models={"tools": FakeModel("Handy.")})
    assert (await agent.run("Go")).text == "Usual."
    agent.add_tool(quote)
    assert (await agent.run("Go")).text == "Handy."


@pytest.mark.parametrize("message", ["", " \n", [], [42]])
async def test_a_message_with_nothing_usable_is_refused(message):
    with pytest.raises(InputError):
        await Agent("a", model=FakeModel()).run(message)
