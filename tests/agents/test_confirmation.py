"""What the user is asked before a tool runs, and what one yes is good for."""

import asyncio
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pydantic
import pytest

from antiphon_agents import Agent, Message, StorageError, Thread, Tool, ToolCall, tool
from antiphon_agents.runtime import Runtime
from antiphon_agents.tools.confirmation import REPEATED
from antiphon_pipeline.engines.bridge.reply import READ_OUT
from tests.pipeline.test_speakable import said
from tests.support.bridged import bridged_call, listening
from tests.support.fake_model import FakeModel, calls
from tests.support.line import open_line
from tests.support.servers import KEY, open_gateway

PAY = calls("pay", euros=50, to="Ann")
SAME = [
    PAY,
    ToolCall("", "pay", '{ "to":"Ann",\n"euros":50.0 }'),
    calls("pay", euros=50, to="Ann", is_urgent=False),
]
QUESTION = "Send 50 euros to Ann?"


def paying(paid, confirm="Send {euros} euros to {to}?"):
    @tool(confirm=confirm)
    async def pay(euros: float, to: str, is_urgent: bool = False):
        paid.append((euros, to))
        await asyncio.sleep(0.01)
        return "Paid."

    return pay


async def test_a_call_that_is_made_twice_is_asked_about_once_and_runs_once():
    paid, model = [], FakeModel(SAME, SAME[1], "Done.")
    agent = Agent("a", tools=[paying(paid)], model=model)
    assert (await agent.run("Pay", thread="t")).text == QUESTION
    assert (await agent.run("Yes", thread="t")).text == "Done."
    assert paid == [(50, "Ann")]
    assert model.shown()[-1] == ("tool", f"{REPEATED} Its result: Paid.")


async def test_the_same_action_runs_again_for_another_yes():
    paid, model = [], FakeModel(PAY, "Done.", PAY, "Done.")
    agent = Agent("a", tools=[paying(paid)], model=model)
    for text in ("Pay", "Yes", "Once more", "Yes"):
        await agent.run(text, thread="t")
    assert paid == [(50, "Ann")] * 2


async def test_a_default_that_is_new_each_time_does_not_stand_in_the_way():
    @tool(confirm="Pay?")
    def pay(key: Annotated[UUID, pydantic.Field(default_factory=uuid4)]):
        paid.append(key)

    paid, agent = [], Agent("a", tools=[pay], model=FakeModel(calls("pay"), "Done."))
    for text in ("Pay", "Yes"):
        await agent.run(text, thread="t")
    assert len(paid) == 1


async def test_requests_that_all_say_yes_run_it_once():
    paid = []
    agent, thread = Agent("a", tools=[paying(paid)], model=FakeModel(PAY, "Done.")), Thread()
    await agent.run("Pay", thread=thread)
    replies = await asyncio.gather(*(agent.run("Yes", thread=thread) for _ in range(3)))
    assert (paid, [reply.text for reply in replies]) == ([(50, "Ann")], ["Done."] * 3)


async def test_two_calls_that_respond_to_one_yes_run_it_once():
    paid = []
    agent = Agent("a", tools=[paying(paid)], model=FakeModel(PAY, "Done."))
    async with open_gateway(agent) as client, client.call(KEY, "thread_id=t") as first:
        await first.update(output_modalities=["text"])
        await first.write("Pay.")
        await first.reply()
        async with client.call(KEY, "thread_id=t") as second:
            await second.update(output_modalities=["text"])
            (await client.gateway.runtime.threads.open("t")).add(Message.of("user", "Yes."))
            await asyncio.gather(first.send("response.create"), second.send("response.create"))
            assert await asyncio.gather(first.reply(), second.reply()) == ["Done."] * 2
    assert paid == [(50, "Ann")]


@pytest.mark.usefixtures("on_each_database")
async def test_two_replicas_that_both_get_the_yes_run_it_once():
    async def on(runtime, thread, text):
        runtime.activate()
        return await agent.run(text, thread=thread)

    paid, runtimes = [], [Runtime.from_environment() for _ in range(2)]
    agent = Agent("a", tools=[paying(paid)], model=FakeModel(PAY, "Done."))
    await asyncio.create_task(on(runtimes[0], "t", "Pay"))
    threads = [await runtime.threads.open("t") for runtime in runtimes]
    await asyncio.gather(*map(on, runtimes, threads, ["Yes", "Yes"]))
    for runtime in runtimes:
        await runtime.close()
        await runtime._store.database.close()
    assert paid == [(50, "Ann")]


@pytest.mark.virtual_time
@pytest.mark.parametrize("seconds", [0, 60], ids=["down", "stalled"])
async def test_a_yes_counts_while_the_store_is_away(seconds):
    class Away:
        async def apply(self, *_):
            await asyncio.sleep(seconds)
            raise StorageError("It is away.")

    paid = []
    async with open_line(PAY, "Done.", tools=[paying(paid)]) as line:
        await line.write("Pay.")
        await line.reply()
        line.thread._store = Away()
        await line.write("Yes.")
        await line.pause(3)
        line.thread._store = None
    assert paid == [(50, "Ann")]


@pytest.mark.parametrize(("minutes", "runs"), [(9, 1), (11, 0), (7 * 24 * 60, 0)])
async def test_a_question_lapses(minutes, runs):
    paid, later = [], Thread()
    agent = Agent("a", tools=[paying(paid)], model=FakeModel(PAY, "Hello."))
    for message in (await agent.run("Pay")).thread.messages:
        later.add(replace(message, created_at=message.created_at - 60 * minutes))
    await agent.run("Okay.", thread=later)
    assert len(paid) == runs


@pytest.mark.parametrize(
    ("to", "heard"),
    [
        ("```Ann", "Ann"),
        ("&grave;&grave;&grave;Ann", "& grave; & grave; & grave;Ann"),
        ("[Ann](and Bob)", "Ann (and Bob)"),
        ("~~Bob~~ <del>Ann</del>", "Bob del Ann /del"),
        ("Ann\n# Bob", "Ann hash Bob"),
        ("🐈", "cat"),
        ("_", "low line"),
    ],
)
async def test_a_value_is_never_markup_that_the_voice_leaves_out(to, heard):
    model = FakeModel(calls("pay", euros=50, to=to))
    agent = Agent("a", tools=[paying([], "Pay {to} a sum of {euros}?")], model=model)
    assert said((await agent.run("Pay")).text) == f"Pay {heard} a sum of 50?"


async def test_a_turn_without_a_transcript_may_have_been_a_no():
    paid = []
    agent, thread = Agent("a", tools=[paying(paid)], model=FakeModel(PAY, "Sorry?")), Thread()
    await agent.run("Pay", thread=thread)
    thread.add(Message.of("user", ""))
    await agent.run("Yes", thread=thread)
    assert paid == []


@pytest.mark.parametrize(
    ("confirm", "asked"),
    [
        ("Pay it?", "Euros 5, to Ann: Pay it? Euros 5, to Bob: Pay it? Euros 9, to Ann: Pay it?"),
        ("Send {euros}?", "To Ann: Send 5? To Bob: Send 5? Send 9?"),
        ("{euros} to {to}?", "5 to Ann? 5 to Bob? 9 to Ann?"),
    ],
)
async def test_each_action_that_runs_could_be_told_from_the_others(confirm, asked):
    paid, wanted = [], [(5, "Ann"), (5, "Bob"), (9, "Ann")]
    model = FakeModel([calls("pay", euros=euros, to=to) for euros, to in wanted], "Done.")
    agent = Agent("a", tools=[paying(paid, confirm)], model=model)
    assert (await agent.run("Pay", thread="t")).text == asked
    await agent.run("Yes", thread="t")
    assert sorted(paid) == wanted


async def test_tools_that_share_a_question_are_named():
    tools = [tool(name=name, confirm="Sure?")(lambda: None) for name in ("lock_card", "close")]
    agent = Agent("a", tools=tools, model=FakeModel([calls("lock_card"), calls("close")]))
    assert (await agent.run("Go")).text == "Lock card: Sure? Close: Sure?"


async def test_a_question_that_comes_out_empty_is_still_asked():
    agent = Agent("a", tools=[paying([], "{too}")], model=FakeModel(PAY))
    text = "Shall I go ahead with pay, euros 50, to Ann, is urgent no?"
    assert (await agent.run("Go")).text == text


async def test_of_actions_that_still_sound_alike_only_one_runs():
    paid, model = [], FakeModel([calls("pay", euros=5, to=to) for to in ("al", "AL")], "Done.")
    agent = Agent("a", tools=[paying(paid, "Pay?")], model=model)
    for text in ("Pay", "Yes"):
        await agent.run(text, thread="t")
    assert len(paid) == 1


async def test_on_the_bridge_a_call_that_is_repeated_around_the_yes_runs_once():
    paid = []
    async with bridged_call(SAME, SAME, "Done.", tools=[paying(paid)]) as (caller, _):
        await caller.update(output_modalities=["text"])
        await caller.write("Pay.")
        assert await caller.reply() == QUESTION
        await caller.write("Sounds good.")
        assert await caller.reply() == "Done."
    assert paid == [(50, "Ann")]


async def test_two_bridged_calls_that_respond_to_one_yes_run_it_once():
    def answer(request):
        results = [each.tool_result for each in first.thread.messages if each.tool_result]
        return recite(request) if "instructions" in request else ["Done." if results[1:] else PAY]

    paid = []
    async with bridged_call(tools=[paying(paid)]) as (first, upstream):
        recite, upstream.answer = upstream.answer, answer
        await first.update(output_modalities=["text"])
        await first.write("Pay.")
        await first.reply()
        async with first.client.call(KEY, "thread_id=t") as second:
            await listening(upstream, 2)
            await second.update(output_modalities=["text"])
            first.thread.add(Message.of("user", "Yes."))
            await asyncio.gather(first.send("response.create"), second.send("response.create"))
            assert await asyncio.gather(first.reply(), second.reply()) == ["Done."] * 2
    assert paid == [(50, "Ann")]


@pytest.mark.parametrize(
    ("spoken", "runs"),
    [
        ("Send fifty euros to Ann.", 1),
        ("Send five euros to Ann?", 0),
        ("Anything else?", 0),
        (f"{QUESTION} Or not?", 0),
    ],
)
async def test_on_the_bridge_a_yes_counts_only_if_our_question_was_spoken(spoken, runs):
    def answer(request):
        return [spoken] if request.get("instructions") == READ_OUT else usual(request)

    paid = []
    async with bridged_call(PAY, PAY, "Done.", tools=[paying(paid)]) as (caller, upstream):
        usual, upstream.answer = upstream.answer, answer
        for text in ("Pay.", "Yes."):
            await caller.write(text)
            await caller.reply()
            await caller.update(output_modalities=["text"])  # only the question has to be spoken
    assert len(paid) == runs


class Seat(Enum):
    FIRST_CLASS = "F"
    NY = "New York"


class Speed(IntEnum):
    NEXT_DAY = 1


@dataclass
class Guest:
    first_name: str
    born: date


class Party(pydantic.BaseModel):
    guests: list[Guest]
    has_pets: bool = False


GUESTS = [{"first_name": "Ann", "born": "1990-02-01"}, {"first_name": "Bo", "born": "2001-03-04"}]


async def asked_about(kind, value, **options):
    def book(value): ...

    book.__annotations__ = {"value": kind}
    schema = {"properties": {"value": kind}} if isinstance(kind, dict) else None
    booking = Tool(book if not schema else lambda _: None, name="book", parameters=schema)
    booking.confirm = "{value}"
    agent = Agent("a", tools=[booking], model=FakeModel(calls("book", value=value)), **options)
    return (await agent.run("Go")).text


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (datetime, "2027-01-05T14:30:00", "January 5, 2027 at 2:30 PM"),
        (datetime, "2027-01-05T00:00:07Z", "January 5, 2027 at 12:00:07 AM UTC"),
        (datetime, "2027-01-05T09:00:00-05:00", "January 5, 2027 at 9:00 AM UTC-05:00"),
        (date, "2027-01-05", "January 5, 2027"),
        (time, "09:05", "9:05 AM"),
        (timedelta, "PT90M", "1 hour and 30 minutes"),
        (str, "2027-01-05T14:30", "January 5, 2027 at 2:30 PM"),
        (str, "2027-13-45", "2027-13-45"),
        (str, "jo_ann", "jo_ann"),
        (Seat, "F", "first class"),
        (Seat, "New York", "New York"),
        (Speed, 1, "next day"),
        (Literal["next_day", "slow"], "next_day", "next day"),
        (list[str], ["tea", "jam", "ham"], "tea, jam, and ham"),
        (list[int], [], "none"),
        (bool, True, "yes"),
        (int | None, None, "none"),
        (float, 1e21, "1000000000000000000000"),
        (float, 50.0, "50"),
        (Decimal, "42.10", "42.10"),
        (Decimal, "1e999999999", "1E+999999999"),
        (dict[str, int], {"green_tea": 2}, "green tea 2"),
        (
            Party,
            {"guests": GUESTS},
            "guests first name Ann, born February 1, 1990; first name Bo, born March 4, 2001,"
            " has pets no",
        ),
        ({"type": "string", "format": "time"}, "14:30:00", "2:30 PM"),
    ],
)
async def test_a_value_is_written_as_a_person_reads_it(kind, value, text):
    assert await asked_about(kind, value) == text


async def test_a_value_is_written_in_the_agents_language():
    given = ["2027-01-05T14:30:00", 4.5, True]
    text = await asked_about(tuple[datetime, float, bool], given, language="de")
    assert text == "5. Januar 2027, 14:30; 4,5; ja"


async def test_on_the_bridge_a_question_that_may_quote_the_caller_is_never_an_instruction():
    async with bridged_call(PAY, tools=[paying([])]) as (caller, upstream):
        await caller.write("Pay.")
        assert await caller.reply() == QUESTION
    assert "Ann" not in repr([request.get("instructions") for request in upstream.requests])
