"""What is read from a user's words and from a model's answer."""

import json
from contextlib import suppress
from dataclasses import asdict

import jsonschema
from hypothesis import example, given
from hypothesis import strategies as st

from antiphon_agents import Agent, Message, Thread, ToolCall, ToolResult, tool
from antiphon_agents.consulting.requests import ASKS, CANCEL, CHECK, RATE, requested_calls
from antiphon_agents.memory.user_context import follow
from antiphon_agents.messages import ToolUse
from antiphon_agents.models.base import ModelRequest, ToolSpec, Usage
from antiphon_agents.models.guided_tools import choose_call
from antiphon_agents.schemas import OutputSchema
from antiphon_agents.symposium import stances
from antiphon_agents.symposium.records import Contribution, Phase, Report
from antiphon_agents.symposium.report import LONGEST_SPOKEN_CHARACTERS, sum_up
from antiphon_agents.tools.confirmation import AWAITING, confirmed_calls
from tests.support.fake_model import FakeModel

from .inputs import mutated, one_of, run, seeded, spliced, texts, unicode_texts

REQUESTS = texts(
    *["um, ", "please ", "can you ", "ask the panel", "research ", "think hard", " about this"],
    *["cancel that", "that's wrong", "any news", "why is the sky blue", ". ", "? ", " "],
)
WRITEUPS = texts(*" .,:*_-\n!。", "Answer", " is ", "yes", "No", "1", "000", "A", "word")
JSON_PIECES = unicode_texts(*'{}[]",:', "```", "NaN", "\\ud83d", "[" * 2000, most=2)


@tool(confirm=True)
async def refund(order: int) -> str:
    """Refund an order."""
    return "Done."


def phone_router(name, arguments, output):
    return [
        Message.of("user", "What is the tallest tree?"),
        Message("assistant", (ToolCall("call", name, arguments),)),
        Message("tool", (ToolResult("call", output, say="Shall I?"),), name=name),
        Message.of("assistant", "Shall I?"),
    ]


@seeded(100)
@given(REQUESTS, st.sets(one_of(*ASKS)), st.booleans(), st.booleans())
@example("um, " * 5000, set(ASKS), True, True)
@example("stop" + ".just stop" * 19 + " x", set(), True, True)
def test_a_request_makes_at_most_one_call_and_only_one_on_offer(said, tools, is_awaiting, can_rate):
    history = [*phone_router(next(iter(ASKS)), "{}", "At work."), Message.of("user", said)]
    made = requested_calls(history, tools, is_awaiting=is_awaiting, can_rate=can_rate)
    assert len(made) <= 1
    for call in made:
        assert call.name in [*tools, *[CANCEL, CHECK] * is_awaiting, *[RATE] * can_rate]
        asked = json.loads(call.arguments).get("question", "")
        spoken = " ".join(message.text for message in history)
        assert all(word in spoken for word in asked.split())


@seeded()
@given(texts("um, ", "so ", "well... ", odd=(), most=4), one_of("", "please ", "can you just "))
def test_a_request_is_understood_after_fillers(fillers, polite):
    history = [Message.of("user", f"{fillers}{polite}ask the panel why the sky is blue")]
    [call] = requested_calls(history, ASKS, is_awaiting=False, can_rate=False)
    assert json.loads(call.arguments)["question"] == "why the sky is blue"


@seeded()
@given(
    st.lists(texts("yes", "please", "do it", " ", " ", ", "), min_size=2, max_size=2),
    one_of(" no ", " wait ", "?"),
)
def test_nothing_with_a_doubt_in_it_confirms_a_tool(around, doubt):
    def confirms(said):
        history = [*phone_router("refund", '{"order": 1}', AWAITING), Message.of("user", said)]
        return confirmed_calls(history, {"refund": refund})

    assert confirms("Yes, please.")
    assert not confirms(doubt.join(around))


@seeded()
@given(texts("my name is ", "call me ", "Ada", "I like ", "tea", "not ", "angry", " ", "."))
def test_what_is_noted_of_a_user_is_in_their_words(said):
    thread = Thread()
    thread.add(Message.of("user", said))
    follow(Agent("helper"), thread)
    noted = [thread.context.get("name", ""), *thread.context.get("preferences", [])]
    assert all(each in said for each in noted)


@seeded(100)
@given(WRITEUPS)
@example("The answer" + " " * 2000 + "varies.")
def test_sentences_and_conclusions_are_the_writeups_own_text(writeup):
    assert "".join("".join(stances.sentences(writeup)).split()) == "".join(writeup.split())
    assert stances.conclusion(writeup) in writeup
    assert not stances.differs(writeup, [writeup] * 3)
    assert not stances.plainly_differ([writeup] * 3)


@seeded()
@given(st.integers(-(10**40), 10**40), one_of("{}", "{:,}", "**{}.00**", "{}."))
@example(10**30, "{}")
def test_a_number_is_one_stance_however_it_is_written_and_the_next_is_another(number, form):
    writeup = f"I worked it out.\nAnswer: {form.format(number)}"
    assert stances.are_unanimous([writeup, f"The answer is {number}"])
    assert stances.plainly_differ([writeup, f"The answer is {number + 1}"])


@seeded()
@given(
    st.lists(WRITEUPS, min_size=1, max_size=3),
    st.none() | st.builds(Report, *[WRITEUPS] * 5, st.booleans(), WRITEUPS),
)
def test_any_writeups_sum_up_to_something_short_enough_to_say(writeups, report):
    def phase(name, written):
        made = (Contribution(f"m{n}", text, 1, Usage()) for n, text in enumerate(written))
        return Phase(name, 0, 1, tuple(made))

    reports = [json.dumps(asdict(report))] if report else []
    result = sum_up("Why?", [phase("answer", writeups), phase("report", reports)], None)
    assert result.final.startswith(report.answer) if report else result.final in writeups
    assert len(result.spoken) <= LONGEST_SPOKEN_CHARACTERS + 1
    assert not (result.disagreed and len(writeups) == 1)


@seeded(100)
@given(
    one_of({"type": "array", "items": {"type": "number"}}, list[float]),
    spliced(one_of('{"value": [1.5]}', '```json\n{"value": [2]}\n```', "[3]"), JSON_PIECES)
    | mutated(st.just({"value": [1, 2]})).map(json.dumps),
)
def test_typed_output_fits_its_schema_or_is_refused(shape, written):
    output = OutputSchema(shape)
    with suppress(ValueError):
        jsonschema.validate(output.parse(written), output.json)


@seeded()
@given(
    spliced(st.just('{"order": 1}'), JSON_PIECES) | mutated(st.just({"order": 1})).map(json.dumps)
)
@example("[" * 2000)
def test_a_tools_arguments_are_read_or_refused_and_always_recorded(arguments):
    call = ToolCall("call", "refund", arguments)
    with suppress(ValueError):
        assert isinstance(refund.read_arguments(call)["order"], int)
    assert ToolUse.of(call, ToolResult("call", "Done.")).name == "refund"


@seeded()
@given(texts('"', "refund", '"refund"', "small_talk", " ", most=3), JSON_PIECES)
def test_a_guided_model_calls_only_a_tool_that_it_named(name, arguments):
    spec = ToolSpec("refund", "Refund an order.", {"properties": {"order": {"type": "integer"}}})
    request = ModelRequest([Message.of("user", "Refund it.")], tools=[spec])

    async def choose():
        events = [event async for event in choose_call(FakeModel(name, arguments), request)]
        assert not any(getattr(event, "text", "") for event in events)
        return next((event for event in events if isinstance(event, ToolCall)), None)

    call = run(choose())
    assert call is None or (call.name in name and call.arguments == (arguments or "{}"))
    assert call or name != '"refund"'
