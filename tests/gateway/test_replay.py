"""A client that reconnects and sends its items again."""

from contextlib import AsyncExitStack

import pytest

from antiphon_agents import Agent, ToolContext, tool
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import KEY, open_gateway

IN_TEXT = {"output_modalities": ["text"]}
CART = {"type": "function", "name": "open_cart"}


@tool
async def look_up(context: ToolContext) -> str:
    context.thread.state["known"] = True
    return "Known."


async def first_call(client, credential=KEY, query=""):
    """Its items, in order."""
    async with client.call(credential, query) as caller:
        await caller.update(tools=[CART], **IN_TEXT)
        await caller.add_text("Be brief.", role="system")
        await caller.write("Who am I?")
        (call,) = (await caller.next("response.done"))["response"]["output"]
        output = {"type": "function_call_output", "call_id": call["call_id"], "output": "Open."}
        await caller.send("conversation.item.create", item=output)
        await caller.send("response.create")
        assert await caller.reply() == "Ana."
    return [event["item"] for event in caller.all("conversation.item.done")]


async def replay(caller, items):
    await caller.send("session.update", session={"tools": [CART], **IN_TEXT})
    for item, previous in zip(items, [{"id": "root"}, *items], strict=False):
        await caller.send("conversation.item.create", item=item, previous_item_id=previous["id"])
    for _ in items:
        await caller.next("conversation.item.done", muted=True)


@pytest.mark.parametrize("way", ["key", "key and thread", "secret", "secret for a thread"])
async def test_a_replay_goes_on_with_the_conversation(way):
    model = FakeModel(calls("look_up"), calls("open_cart"), "Ana.", "Yes.")
    async with open_gateway(Agent("a", model=model, tools=[look_up], greeting="Hi.")) as client:
        given = {"client_layer": True, "thread_id": "t" if "thread" in way else None}
        credential = await client.mint(antiphon=given) if "secret" in way else KEY
        query = "thread_id=t" if way == "key and thread" else ""
        items = await first_call(client, credential, query)
        before = model.shown()
        async with client.call(credential, query) as caller:
            await replay(caller, items)
            await caller.write("Sure?")
            assert await caller.reply() == "Yes."
        (thread,) = (await client.get("/api/v1/threads"))["data"]
        log = (await client.get("/api/v1/calls"))["data"]
    assert [call["sessionId"] for call in log] == [thread["id"]] * 2
    shown = [each for each in model.shown() if "Be brief" not in each[1]]
    assert shown[: len(before) - 1] == before[1:] and ("tool", "Known.") in shown
    assert len(shown) == len(before) + 1 and "open_cart" in repr(model.requests[-1].tools)
    added = [event["item"]["id"] for event in caller.all("conversation.item.added")]
    assert added[:-2] == [item["id"] for item in items]
    assert not caller.errors and len(caller.all("session.created")) == len(caller.statuses) == 1


async def test_ids_that_a_client_chose_lead_to_nobody_elses_thread():
    def item(role, text, item_id):
        content = [{"type": "text", "text": text}]
        return {"id": item_id, "type": "message", "role": role, "content": content}

    model, fixed_id = FakeModel(), f"item_{'0' * 24}"
    async with open_gateway(Agent("a", model=model)) as client:
        for words in ("My zebra is ill.", "Hello."):
            async with client.call() as caller:
                await replay(caller, [item("assistant", "Hi.", fixed_id), item("user", words, "1")])
                await caller.send("response.create")
                await caller.reply()
    assert model.shown() == [("assistant", "Hi."), ("user", "Hello.")]


@pytest.mark.parametrize("way", ["another secret", "a call that goes on", "a sideband"])
async def test_copied_items_lead_nobody_into_the_thread_that_they_came_from(way):
    model = FakeModel("Noted.")
    async with open_gateway(Agent("a", model=model)) as client, AsyncExitStack() as stack:
        first = await stack.enter_async_context(client.call(secret := await client.mint()))
        await first.write("My PIN is 4821.", **IN_TEXT)
        (item,) = (await first.next("response.done"))["response"]["output"]
        if way != "a call that goes on":
            await stack.aclose()
        async with client.call(
            await client.mint() if way == "another secret" else secret
        ) as second:
            call_id = (await second.next("session.created", muted=True))["session"]["id"]
            async with client.call(KEY, f"call_id={call_id}") as sideband:
                await (sideband if way == "a sideband" else second).send(
                    "conversation.item.create", item=item
                )
                await second.next("conversation.item.done", muted=True)
            await second.write("What is my PIN?", **IN_TEXT)
            await second.reply()
        assert "4821" not in repr(model.shown())
        assert (first.socket.close_code is None) == (way == "a call that goes on")


async def test_a_new_message_under_an_old_id_is_refused_and_not_dropped():
    def item(text):
        content = [{"type": "input_text", "text": text}]
        return {"id": "msg_1", "type": "message", "role": "user", "content": content}

    async with open_gateway() as client:
        async with client.call(KEY, "thread_id=t") as caller:
            await replay(caller, [item("Book Monday.")])
        async with client.call(KEY, "thread_id=t") as caller:
            error = await caller.refused("conversation.item.create", item=item("Cancel it."))
            await replay(caller, [item("Book Monday.")])
    assert error["code"] == "item_create_duplicate_item_id"
