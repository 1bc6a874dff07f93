"""Which words of a user's go straight to the panel."""

import json

import pytest

from antiphon_agents import Message, ToolResult
from antiphon_agents.consulting.requests import NO_QUESTION, requested_calls

HARD = "Is it cheaper to rent or to buy?"
EARLIER = [Message.of("user", HARD), Message.of("assistant", "To rent.")]


def after_consult(output="At work."):
    result = Message("tool", (ToolResult("c", output),), name="consult")
    return [result, Message.of("assistant", "All right.")]


def call_for(said, earlier=EARLIER, is_awaiting=False):
    history, tools = [*earlier, Message.of("user", said)], ["consult", "research"]
    calls = requested_calls(history, tools, is_awaiting=is_awaiting, can_rate=True)
    return calls[0] if calls else None


@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("Get a second opinion.", HARD),
        ("Um, can you get a second opinion on that, please?", HARD),
        ("I'm not so sure. I’d like a second opinion.", HARD),
        ("Think hard about this.", HARD),
        ("Ask the panel.", HARD),
        ("Think hard about this. Why is ice slippery?", "Why is ice slippery?"),
        ("Think hard about this, why is ice slippery?", "why is ice slippery?"),
        ("think hard about this why is ice slippery", "why is ice slippery"),
        ("Why is ice slippery? Think hard about it.", "Why is ice slippery?"),
        ("Get a second opinion on whether ice melts.", "whether ice melts."),
        ("Ask the panel why ice is slippery.", "why ice is slippery."),
    ],
)
def test_a_request_and_its_question(said, question):
    assert json.loads(call_for(said).arguments)["question"] == question


@pytest.mark.parametrize(
    "said",
    [
        "I don't need a second opinion.",
        "My doctor told me to get a second opinion.",
        "Second opinions are costly.",
        "I think hard water is bad.",
        "How is it going?",
        "Never mind.",
        "",
    ],
)
def test_other_words_are_for_the_model(said):
    assert call_for(said) is None


def test_a_follow_up_brings_its_background_but_not_the_agents_own_answer():
    history = [*EARLIER, Message.of("user", "And in Spain?"), Message.of("assistant", "To buy.")]
    arguments = json.loads(call_for("Get a second opinion.", history).arguments)
    assert arguments == {
        "question": "And in Spain?",
        "background": f"user: {HARD}\nassistant: To rent.",
    }


def test_with_no_question_the_next_turn_is_it():
    assert json.loads(call_for("Get a second opinion.", []).arguments)["question"] == ""
    assert json.loads(call_for(HARD, after_consult(NO_QUESTION)).arguments)["question"] == HARD
    assert call_for("Never mind.", after_consult(NO_QUESTION)) is None


@pytest.mark.parametrize(
    ("said", "earlier", "tool"),
    [
        ("How's it going?", EARLIER, "check_consultation"),
        ("Okay, any news from the panel?", EARLIER, "check_consultation"),
        ("How is it going with my order?", EARLIER, None),
        ("Please cancel the second opinion.", EARLIER, "cancel_consultation"),
        ("Never mind, cancel that.", after_consult(), "cancel_consultation"),
        ("Cancel it.", EARLIER, None),
        ("Cancel my order.", after_consult(), None),
        ("Stop.", after_consult(), None),
    ],
)
def test_while_the_panel_works(said, earlier, tool):
    call = call_for(said, earlier, is_awaiting=True)
    assert (call and call.name) == tool


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("Research this: why is ice slippery?", "research"),
        ("Could you check the manual, why is ice slippery?", "research"),
        ("Research shows that ice is slippery.", None),
        ("I'd like to do some research first and call you back.", None),
        ("Can I check the manual online?", None),
        ("I work in marketing, research, and sales.", None),
        ("Look up my order.", None),
        ("That's wrong.", None),
    ],
)
def test_a_request_for_research(said, name):
    call = call_for(said)
    assert (call and call.name) == name
    assert not call or json.loads(call.arguments)["question"] == "why is ice slippery?"
