"""A caller whose model gives nothing that can be heard gets the apology."""

import asyncio

import pytest

from antiphon_agents import Reasoning, TextDelta
from antiphon_agents.models.base import CallDelta
from tests.support.fake_model import FakeModel, calls
from tests.support.line import open_line

pytestmark = pytest.mark.virtual_time

CODE = '```json\n{"sun": true}\n```'
THINKING = Reasoning("Wait, ")


async def weather():
    return "Sun."


def each_second(part, seconds=500):
    return [part, 1] * seconds


async def call(*answers, **options):
    """The status, the last words that were heard, and the seconds that it all took."""
    now = asyncio.get_running_loop().time
    async with open_line(*answers, apology="Sorry.", tools=[weather], **options) as line:
        began = now()
        await line.write("Hello")
        await line.next("response.done", within=200, muted=True)
        assert line.audio.seconds
        heard = line.all("response.output_audio_transcript.done")[-1]["transcript"]
        return line.statuses[-1], heard, now() - began


@pytest.mark.parametrize(
    ("opening", "filler"),
    [
        ("", TextDelta("")),
        ("", " \n"),
        ("", ". "),
        ("", THINKING),
        ("", [TextDelta("<br"), TextDelta(">")]),
        ("<think>", "wait "),
        ("```", "code "),
        ("Well. ", " "),
        ("Well. ```", "code "),
    ],
)
async def test_a_model_that_keeps_sending_nothing_to_say_has_stalled(opening, filler):
    rest = [*filler, 1] * 500 if isinstance(filler, list) else each_second(filler)
    status, heard, seconds = await call([opening, *rest])
    assert (status, heard) == ("failed", "Sorry.") and 10 <= seconds < 13


async def test_the_fallback_takes_over_from_such_a_stall():
    outcome = await call(each_second(THINKING), fallback_model=FakeModel("Sun."))
    assert outcome[:2] == ("completed", "Sun.")


@pytest.mark.parametrize(
    ("answers", "options"),
    [
        ([[*each_second(THINKING, 40), "Sun."]], {"reasoning": True}),
        ([[*each_second(CallDelta(), 40), calls("weather")], "Sun."], {}),
        ([["Sun", 8, " and", 8, " more", 8, " Sun."]], {}),
    ],
    ids=["reasoning", "long arguments", "slow words"],
)
async def test_slow_work_is_no_stall(answers, options):
    status, heard, _ = await call(*answers, **options)
    assert status == "completed" and heard.endswith("Sun.")


@pytest.mark.parametrize(("work", "limit"), [(THINKING, 60), (CallDelta(), 120)])
async def test_neither_reasoning_nor_a_tool_call_goes_on_for_ever(work, limit):
    status, heard, seconds = await call(each_second(work), reasoning=True)
    assert (status, heard) == ("failed", "Sorry.") and limit <= seconds < limit + 3


@pytest.mark.parametrize("split", [str, lambda text: list(map(TextDelta, text))])
@pytest.mark.parametrize("text", [CODE, "```\nunclosed", "![](https://a.test/b.png)", "<br>"])
async def test_a_reply_with_nothing_speakable_ends_in_the_apology(text, split):
    assert (await call(split(text)))[:2] == ("failed", "Sorry.")


async def test_code_beside_words_stays_in_the_transcript():
    assert (await call(f"{CODE}\nThat is it."))[:2] == ("completed", f"{CODE}\nThat is it.")


@pytest.mark.parametrize("then", ["", CODE])
async def test_words_before_a_tool_are_not_the_answer(then):
    assert (await call(["Let me check.", calls("weather")], then))[:2] == ("failed", "Sorry.")
