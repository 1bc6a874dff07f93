"""What a model gave beside its words goes back to it as it came, and to no other."""

import json

import pytest

from antiphon_agents import Agent, Message, Thread, ToolCall, ToolResult, tool
from antiphon_agents.briefing import SessionOverrides
from antiphon_agents.models.base import ToolSpec
from antiphon_agents.storage.sql import MESSAGE
from antiphon_agents.tasks.wire import event_json, message_json
from antiphon_agents.tool_loop import ToolLoop
from tests.support.provider import hosted
from tests.support.provider_streams import SIGNATURE, Says, chunk

GEMINI, CLAUDE, GPT = "compatible:gemini-3-flash", "anthropic:claude-opus-5-5", "openai:gpt-6-luna"
TWO_CALLS = {"a": ("double", {"number": 2}), "b": ("double", {"number": 3})}
SIGNED = {"google": {"thought_signature": SIGNATURE}}


async def double(number: int):  # async, so that parallel calls end in order
    return number * 2


@tool(confirm="Pay?")
def pay():
    return "Paid."


def signatures(body):
    calls = (call for message in body["messages"] for call in message.get("tool_calls", []))
    return [call.get("extra_content") for call in calls]


async def test_geminis_signature_goes_back_in_this_turn_and_the_next_but_not_to_another_model():
    agent = Agent("a", tools=[double], model=GEMINI)
    answers = Says("", TWO_CALLS), Says("Ten."), Says("Bye.")
    async with hosted(GEMINI, *answers, kind="gemini") as gemini:
        events = [event async for event in agent.stream("Go", thread="t")]
        await agent.run("Bye", thread="t")
    assert [signatures(body) for body in gemini.bodies[-2:]] == [[SIGNED, None]] * 2
    thread = await agent.thread("t")
    shown = [*map(event_json, events), *(message_json(m, with_media=True) for m in thread.messages)]
    assert SIGNATURE not in json.dumps(shown)
    thread.model = "groq:small"
    async with hosted("groq:small", Says("Hello.")) as groq:
        await agent.run("Hello", thread=thread)
    assert groq.refusals == []


async def test_geminis_signature_is_stored_with_a_call_that_the_client_runs():
    layer = SessionOverrides(tools=(ToolSpec("double", "", {"type": "object"}),))
    loop, asked = ToolLoop(Agent("a", model=GEMINI), Thread(), layer), Message.of("user", "Go")
    async with hosted(GEMINI, Says("", TWO_CALLS), Says("Ten."), kind="gemini") as gemini:
        calls = [step.call async for step in loop.run([asked]) if hasattr(step, "call")]
        stored = [MESSAGE.dump_json(Message("assistant", (call,))) for call in calls]
        results = [Message("tool", (ToolResult(call.id, "4"),)) for call in calls]
        assert [s async for s in loop.run([asked, *map(MESSAGE.validate_json, stored), *results])]
    assert signatures(gemini.bodies[-1])[0] == SIGNED


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (GEMINI, "gemini"),
        ("compatible:alias", "gemini"),
        ("anthropic:claude-haiku-4-5", "anthropic"),
    ],
)
async def test_a_confirmed_call_that_no_model_made_is_accepted(name, kind):
    agent = Agent("a", tools=[pay], model=name, reasoning=True)
    async with hosted(name, Says("", {"a": ("pay", {})}, "Hmm."), Says("Done."), kind=kind) as api:
        assert (await agent.run("Pay it", thread="t")).text == "Pay?"
        assert (await agent.run("Yes", thread="t")).text == "Done."
    assert len(api.refusals) == (name != GEMINI)


async def test_gemini_takes_over_from_another_model_in_mid_answer():
    async with (
        hosted(CLAUDE, Says("", TWO_CALLS, "Hmm."), 529),
        hosted(GEMINI, Says("Ten."), kind="gemini"),
    ):
        reply = await Agent("a", tools=[double], model=CLAUDE, fallback_model=GEMINI).run("Go")
    assert reply.text == "Ten."


async def test_openrouters_reasoning_details_go_back_whole():
    piece = {"type": "reasoning.text", "index": 0}
    call = {"index": 0, "id": "a", "function": {"name": "double", "arguments": '{"number": 2}'}}
    pieces = [{"text": "Let me ", "signature": ""}, {"text": "see."}, {"signature": SIGNATURE}]
    events = [
        *(chunk(reasoning_details=[piece | each]) for each in pieces),
        chunk(tool_calls=[call]),
    ]
    async with hosted("compatible:small", events, Says("Four.")) as provider:
        await Agent("a", tools=[double], model="compatible:small").run("Go")
    whole = piece | {"text": "Let me see.", "signature": SIGNATURE}
    assert provider.bodies[1]["messages"][1]["reasoning_details"] == [whole]


async def test_claudes_blocks_go_back_in_their_order_though_results_are_cut():
    def read(page: int):
        return "word " * 100_000

    rounds = [
        Says(
            "Wait.", {f"a{n}": ("read", {"page": 1}), f"b{n}": ("read", {"page": 2})}, "Hmm.", True
        )
        for n in range(2)
    ]
    async with hosted(CLAUDE, *rounds, Says("Long.")) as provider:
        await Agent("a", tools=[read], model=CLAUDE).run("Go")
    assert provider.refusals == []
    for answer in provider.bodies[-1]["messages"][1::2]:
        texts = [
            block.get("thinking") or block.get("text") or block["name"]
            for block in answer["content"]
        ]
        assert texts == ["Hmm.", "Wait.", "Now read.", "read", "Now read.", "read"]


@pytest.mark.parametrize("phases", [("commentary", "final_answer"), (None, None)])
async def test_the_phase_of_each_message_goes_back_in_this_turn_and_the_next(phases):
    answers = Says("Wait.", TWO_CALLS, phase=phases[0]), Says("Ten.", phase=phases[1]), Says("Bye.")
    async with hosted(GPT, *answers) as provider:
        agent = Agent("a", tools=[double], model=GPT)
        await agent.run("Go", thread="t")
        await agent.run("Bye", thread="t")
    same_turn, next_turn = (
        [(i["content"], i.get("phase")) for i in body["input"] if i.get("role") == "assistant"]
        for body in provider.bodies[1:]
    )
    assert next_turn == [("Wait.", phases[0]), ("Ten.", phases[1])]
    assert same_turn == next_turn[:1]


def test_a_call_that_was_stored_without_a_thought_loads():
    part = {"id": "a", "name": "pay", "arguments": "{}", "type": "tool_call"}
    message = MESSAGE.validate_python({"role": "assistant", "content": [part]})
    assert (message.tool_call, message.tool_call.thought) == (ToolCall("a", "pay", "{}"), None)
