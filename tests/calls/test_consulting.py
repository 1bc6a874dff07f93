"""A call goes on while the panel works."""

import pytest

from antiphon_agents import Member, ModelError, Thread
from antiphon_agents.consulting.telling import PHRASES
from tests.support.caller import AUDIO
from tests.support.fake_model import FakeModel, calls
from tests.support.line import open_line
from tests.support.memory_consultations import MemoryConsultations
from tests.support.panel import member, panel
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

ASK = "Think hard about this. Where is it?"
ANSWER = "It is five. All checked it."
NEWS = f"{PHRASES['news']} {ANSWER}"


def slow_panel(other=5, **options):
    return panel(member("ash", seconds=12), member("birch", other, seconds=12), **options)


def consulting(*answers, symposium=None, thread=None, **options):
    if not thread:
        MemoryConsultations(thread := Thread())
    return open_line(*answers, symposium=symposium or slow_panel(), thread=thread, **options)


async def ask(line):
    await line.write(ASK)
    assert await line.reply() == PHRASES["started"]


async def test_the_caller_talks_on_and_then_hears_the_answer_unprompted():
    script = calls("consult", question="How much?"), "Sun.", "Birch did."
    async with consulting(*script, symposium=slow_panel(other=6)) as line:
        await line.update(antiphon={"events": True})
        await line.say("Where is it?")
        spoke = now()
        assert await line.reply() == PHRASES["started"]
        assert line.all(AUDIO)[0]["at"] - spoke < 0.75 and len(line.model.requests) == 1
        await line.say("What time is it?")
        assert await line.reply() == "Sun."
        assert await line.reply() == f"{PHRASES['news']} {PHRASES['disagreed']} {ANSWER}"
        await line.write("Who disagreed?")
        assert await line.reply() == "Birch did."
        await line.pause(30)
    assert "birch concluded: 6" in str(line.model.shown()) and len(line.statuses) == 4
    ours = [event for event in line.events if event["type"].startswith("antiphon.consultation.")]
    kinds = [event["type"].rpartition(".")[2] for event in ours]
    phase = ["phase", "contribution", "contribution"]
    assert kinds == ["started", *phase * 3, *phase[:2], "completed"]
    assert ours[-1]["disagreed"] and "The answer of" not in str(ours)


async def test_asking_and_checking_need_no_model_and_strict_clients_get_no_event():
    async with consulting(idle_prompt="Still there?", idle_seconds=2) as line:
        await ask(line)
        await line.write("How is it going?")
        assert await line.reply() == PHRASES["answer"]
        assert await line.reply() == NEWS
    assert line.model.requests == [] and "antiphon" not in str(line.kinds)


async def test_cancelling_stops_the_work_and_the_answer():
    symposium = slow_panel()
    async with consulting(symposium=symposium) as line:
        await ask(line)
        await line.write("Never mind.")
        assert await line.reply() == PHRASES["cancelled"]
        assert [each.model.open_streams for each in symposium.members] == [0, 0]
        await line.pause(60)
    assert line.statuses == ["completed"] * 2


@pytest.mark.parametrize("begins", [7, 8.5, 9.2, 9.9, 10.2])
async def test_the_answer_never_sounds_over_the_caller(begins):
    async with consulting("Sun.") as line:
        await ask(line)
        await line.pause(begins)
        began = now()
        await line.say("What time is it? " * 5)
        over = [event for event in line.all(AUDIO) if began + 0.1 < event["at"]]
        await line.pause(20)
    assert over == []
    assert [text for _, text in line.stored[-2:]] in (
        ["Sun.", NEWS],
        ["Sun.", f"{PHRASES['again']} {ANSWER}"],
    )


async def test_an_interrupted_answer_is_offered_again_but_not_for_ever():
    async with consulting("Sun.") as line:
        await ask(line)
        for _ in range(3):
            await line.next("response.created")
            await line.pause(1.5)
            await line.say("What time is it?")
            assert (await line.reply()).startswith(("The panel", "Back to"))
            assert await line.reply() == "Sun."
        await line.pause(30)
    assert line.statuses == ["completed", *["cancelled", "completed"] * 3]


async def test_the_caller_gets_time_to_answer_a_question_of_ours():
    async with consulting([7.5, "Which one do you want?"]) as line:
        await ask(line)
        await line.write("Tea.")
        asked = (await line.next("response.done"))["at"]
        assert (await line.next("response.created"))["at"] - asked > 3.9


async def test_after_a_hang_up_the_answer_opens_the_next_call_once():
    async with consulting() as first:
        await ask(first)
    await first.pause(30)
    async with consulting(thread=first.thread, greeting="Hello.") as second:
        assert await second.reply() == "Hello."
        assert await second.reply() == f"You asked: Where is it? {NEWS}"
    async with consulting(thread=first.thread) as third:
        await third.pause(30)
    assert third.statuses == []


@pytest.mark.parametrize(
    ("symposium", "words"),
    [
        (slow_panel(deadline=12.5), f"{PHRASES['news']} {PHRASES['partial']} 5."),
        (panel(Member("ash", model=FakeModel(ModelError("Down.")))), PHRASES["failed"]),
    ],
    ids=["partial", "failed"],
)
async def test_the_caller_is_told_when_the_panel_falls_short(symposium, words):
    async with consulting(symposium=symposium) as line:
        await ask(line)
        assert await line.reply() == words
