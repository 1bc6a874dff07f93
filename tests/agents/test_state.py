"""A thread's state, and the cost of a long thread."""

import asyncio
import sys
from datetime import date

import pytest

from antiphon_agents import Agent, InputError, Message, Thread, ToolContext, tool
from antiphon_agents.storage.base import Added, StoredThread
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.sql import SqlStore
from antiphon_agents.thread import Threads
from antiphon_gateway.realtime.conversation import Conversation
from tests.support.fake_model import FakeModel, calls

circle = []
circle.append(circle)
NOT_JSON = [date(2027, 1, 5), {"a": [{1, 2}]}, float("nan"), b"x", object(), "\ud800", circle]


async def stored_state():
    return (await Threads(SqlStore(Database(None))).open("t")).state


@pytest.mark.parametrize("value", NOT_JSON, ids=lambda value: type(value).__name__)
async def test_a_value_that_cannot_be_stored_is_refused_by_its_key_and_the_thread_goes_on(value):
    @tool
    def book(context: ToolContext) -> str:
        context.thread.state |= {"when": value, "new": value, "booked": True}
        return "Booked."

    agent = Agent("a", model=(model := FakeModel(calls("book"), "Sorry.", "Yes.")), tools=[book])
    (thread := await agent.thread("t")).state["when"] = "soon"
    await thread.save()
    await agent.run("Book it.", thread="t")
    assert "state['when'] and state['new']" in model.shown()[-1][1]
    reply = await agent.run("Still there?", thread="t")
    assert reply.text == "Yes."
    assert reply.thread.state == await stored_state() == {"when": "soon", "booked": True}


async def test_saving_names_the_key_and_stores_the_rest():
    thread = await Agent("a").thread("t")
    thread.state |= {"born": date(1990, 1, 1), "customer": 7}
    with pytest.raises(InputError, match=r"state\['born'\]"):
        await thread.save()
    assert await stored_state() == {"customer": 7}
    await thread.save()


def add_to_thread(messages):
    thread = Thread()
    for message in messages:
        thread.add(message)
        thread.replace(message.with_text("Changed."))


def add_to_stored_thread(messages):
    StoredThread().after([Added(message, None) for message in messages])


def add_as_items(messages):
    conversation = Conversation(thread := Thread())
    for message in messages:
        thread.add(message, before=conversation.insert(message, None))
        conversation.previous(message.id)


@pytest.mark.parametrize("add", [add_to_thread, add_to_stored_thread, add_as_items])
def test_the_work_of_adding_a_message_does_not_grow_with_the_thread(add):
    def lines_run(count):
        def trace(*_):
            lines.append(None)
            return trace

        lines, messages = [], [Message.of("user", "Hello.") for _ in range(count)]
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            add(messages)
        finally:
            sys.settrace(before)
        return len(lines)

    assert lines_run(2000) <= 10 * lines_run(200)


async def test_a_tool_that_ran_beside_the_one_to_blame_does_not_fail():
    @tool
    async def book(context: ToolContext) -> str:
        context.thread.state["when"] = date(2027, 1, 5)
        await asyncio.sleep(0.01)
        return "Booked."

    @tool
    async def pay() -> str:
        return "Paid."

    model = FakeModel([calls("book"), calls("pay")], "Done.")
    reply = await Agent("a", model=model, tools=[book, pay]).run("Go.")
    (paid,) = [m.tool_result for m in reply.thread.messages if m.tool_result and m.name == "pay"]
    assert not paid.is_error and "state['when']" in paid.output
