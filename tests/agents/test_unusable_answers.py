"""Empty answers, broken calls, and results that are too long for the model."""

import pytest

from antiphon_agents import (
    Agent,
    Message,
    ModelError,
    TextDelta,
    Thread,
    ToolCall,
    ToolResult,
    tool,
)
from antiphon_agents.briefing import SessionOverrides
from antiphon_agents.memory.window import count_tokens
from antiphon_agents.models.base import ToolSpec, Usage
from antiphon_agents.tool_loop import ClientCall, ToolLoop
from tests.support.fake_model import FakeModel, calls
from tests.support.provider import hosted
from tests.support.provider_streams import Says
from tests.support.servers import open_gateway

CLIENT = SessionOverrides(tools=(ToolSpec("show", "", {"type": "object"}),))
CUT_OFF = '{"city":"Os'


async def weather(city: str = "Oslo"):
    return f"Sun in {city}."


async def spoken(model, *history, layer=CLIENT, is_spoken=True, **options):
    agent = Agent("a", model=model, tools=[weather], **options)
    loop = ToolLoop(agent, Thread(), layer, in_call=True, spoken=is_spoken)
    steps = [step async for step in loop.run([Message.of("user", "Go"), *history])]
    text = "".join(step.text for step in steps if isinstance(step, TextDelta))
    return text, [step.call.arguments for step in steps if isinstance(step, ClientCall)]


@pytest.mark.parametrize("nothing", ["", " \n", "<think>Hmm.</think>", "👍", "... !"])
async def test_an_answer_with_nothing_to_say_is_asked_for_once_more(nothing):
    assert await spoken(FakeModel(nothing, "👍 Fine.")) == ("👍 Fine.", [])
    with pytest.raises(ModelError, match="empty answer"):
        await spoken(model := FakeModel(nothing))
    assert len(model.requests) == 2


async def test_an_emoji_is_an_answer_in_writing():
    assert (await Agent("a", model=FakeModel("👍")).run("Go")).text == "👍"
    assert await spoken(FakeModel("👍"), is_spoken=False) == ("👍", [])


async def test_the_fallback_answers_for_a_model_that_stays_empty():
    assert await spoken(FakeModel("👍"), fallback_model=FakeModel("Fine.")) == ("Fine.", [])


async def test_nothing_after_a_tool_is_a_failure_unless_written_words_came_before_it():
    noted = ["Noted.", calls("weather")], ""
    assert await spoken(FakeModel(*noted), is_spoken=False) == ("Noted.", [])
    assert (await Agent("a", model=FakeModel(*noted), tools=[weather]).run("Go")).text == "Noted."
    with pytest.raises(ModelError, match="empty answer"):
        await spoken(FakeModel(*noted))
    assert (await spoken(FakeModel(["Wait. ", calls("weather")], "", "Sun.")))[0] == "Wait. Sun."
    with pytest.raises(ModelError, match="empty answer"):
        await spoken(FakeModel(calls("weather"), ""))


async def test_a_clients_call_needs_no_words_beside_it_and_only_in_speech_after_it():
    assert await spoken(FakeModel(calls("show"))) == ("", ["{}"])
    turn = [
        Message.of("assistant", "Here it is."),
        Message("assistant", (ToolCall("c", "show", "{}"),)),
        Message("tool", (ToolResult("c", "Shown."),)),
    ]
    assert await spoken(FakeModel(""), *turn, is_spoken=False) == ("", [])
    with pytest.raises(ModelError, match="empty answer"):
        await spoken(FakeModel(""), *turn)


async def test_a_tools_own_words_are_an_answer():
    @tool(confirm="Shall I?")
    async def close():
        return "Closed."

    loop = ToolLoop(
        Agent("a", model=FakeModel(calls("close"), ""), tools=[close]),
        Thread(),
        CLIENT,
        in_call=True,
    )
    assert [step async for step in loop.run([Message.of("user", "Go")])][-1] == TextDelta(
        "Shall I?"
    )


async def test_an_output_limit_is_not_run_into_again_and_a_caller_hears_of_the_agents_own():
    class Limited(FakeModel):
        async def stream(self, request):
            self.requests.append(request)
            yield Usage(10, 5, hit_limit=True)

    model = Limited()
    assert (await Agent("a", model=model).run("Go")).usage.hit_limit
    assert await spoken(model, layer=SessionOverrides(max_output_tokens=5)) == ("", [])
    with pytest.raises(ModelError, match="output limit"):
        await spoken(model, max_output_tokens=5)
    assert len(model.requests) == 3


@pytest.mark.parametrize("kind", ["compatible", "openai", "anthropic"])
async def test_broken_calls_leave_a_valid_history_and_the_model_tries_again(kind):
    broken = {"a": ("weather", CUT_OFF), "b": ("weather", "[1]"), "c": ("tools.weather", {})}
    answers = Says("", broken, "Hmm."), Says("", {"d": ("weather", {})}), Says("Sun."), Says("Bye.")
    agent = Agent("a", tools=[weather], model=f"{kind}:small")
    async with hosted(f"{kind}:small", *answers) as provider:
        assert (await agent.run("Go", thread="t")).text == "Sun."
        reply = await agent.run("Bye", thread="t")
    assert all("Call the tool again" in str(body) for body in provider.bodies[-3:])
    assert (reply.text, reply.thread.messages[1].tool_call.arguments) == ("Bye.", CUT_OFF)


async def test_a_client_is_not_given_a_broken_call():
    model = FakeModel(ToolCall("", "show", CUT_OFF), calls("show", city="Oslo"))
    assert await spoken(model) == ("", ['{"city": "Oslo"}'])
    assert CUT_OFF in model.shown()[-1][1]


@pytest.mark.parametrize("letters", ["word ", "東京"])
async def test_long_results_share_the_models_budget_and_the_thread_keeps_them_whole(letters):
    async def dump():
        return letters * 500_000

    first = [calls("dump"), calls("weather"), calls("dump")]
    model = FakeModel("Hello.", first, calls("dump"), "Long.")
    agent = Agent("a", model=model, tools=[dump, weather])
    for said in ("I am Ada.", "Dump it.", "Again, briefly?"):
        reply = await agent.run(said, thread="t")
    for index in (2, 3, 4):
        results = [text for role, text in model.shown(index) if role == "tool"]
        assert results.pop(1) == "Sun in Oslo." and model.shown(index)[0] == ("user", "I am Ada.")
        assert all(text.startswith(letters * 100) and "Cut to fit" in text for text in results)
        assert 15_000 < count_tokens(model.requests[index].messages) <= model.history_tokens
    kept = [len(m.tool_result.output) for m in reply.thread.messages if m.tool_result]
    assert kept.count(len(letters) * 500_000) == 3


async def test_a_caller_hears_the_apology_in_place_of_an_emoji():
    agent = Agent("a", model=FakeModel("👍"), apology="Sorry.")
    async with open_gateway(agent) as client, client.call() as caller:
        await caller.write("Hello")
        assert await caller.reply() == "Sorry."
