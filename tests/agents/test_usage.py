"""Tokens are counted however a model call ends."""

import asyncio
from contextlib import aclosing

import pytest
from prometheus_client import REGISTRY

from antiphon_agents import Agent, Message, ModelError, TextDelta, Thread
from antiphon_agents.briefing import SessionOverrides
from antiphon_agents.models.base import Usage
from antiphon_agents.tool_loop import ToolLoop
from tests.support.fake_model import FakeModel, calls
from tests.support.panel import member, panel

pytestmark = pytest.mark.virtual_time

QUESTION = [Message.of("user", "word " * 70)]
"""350 bytes, which are estimated at 104 tokens."""


def counted():
    labels = ({"model": FakeModel.name, "kind": kind} for kind in ("input", "output"))
    return Usage(*(REGISTRY.get_sample_value("antiphon_tokens_total", x) or 0 for x in labels))


def loop_of(*answers, **options):
    return ToolLoop(Agent("a", model=FakeModel(*answers), **options), Thread(), SessionOverrides())


async def finish(loop):
    return [step async for step in loop.run(QUESTION)]


async def test_a_stream_that_is_closed_midway_is_counted():
    loop, before = loop_of("Seventy bottles."), counted()
    async with aclosing(loop.run(QUESTION)) as steps:
        assert await anext(steps) == TextDelta("Seventy")
        assert loop.usage == Usage(104, 2)
    assert (loop.usage, counted()) == (Usage(104, 2), before + Usage(104, 2))


async def test_a_call_that_is_cancelled_before_its_first_word_is_counted():
    loop, before = loop_of([5, "Late."]), counted()
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(1):
            await finish(loop)
    assert (loop.usage, counted()) == (Usage(104, 0), before + Usage(104, 0))


async def test_a_failure_midway_is_added_to_the_providers_figures_for_earlier_rounds():
    async def ping():
        return "pong"

    loop = loop_of(calls("ping"), ["Seventy", ModelError("Gone.")], tools=[ping])
    with pytest.raises(ModelError):
        await finish(loop)
    assert loop.usage.input_tokens > 10 + 104 and loop.usage.output_tokens == 5 + 2


async def test_a_request_that_is_refused_costs_nothing():
    loop = loop_of(ModelError("Not now."), fallback_model=FakeModel())
    await finish(loop)
    assert loop.usage == Usage(10, 5)


@pytest.mark.parametrize("ending", [100, ModelError("Gone.")], ids=["left behind", "broken off"])
async def test_a_panel_counts_the_calls_that_did_not_finish(ending):
    unfinished = member("cedar", answer=["Seventy", ending])
    before = counted()
    result = await panel(member("ash"), member("birch"), unfinished, grace=1).ainvoke("How many?")
    cedar = result.phases[0].contributions[-1]
    assert cedar.error and cedar.usage.output_tokens == 2
    assert before + result.usage == counted()
