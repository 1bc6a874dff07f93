"""What a client has been told of a turn survives a crash, also in a database outage."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from antiphon_agents import Agent, Message, StorageError, Thread, Tool
from antiphon_agents.storage.base import StoredThread
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.spool import Spool
from antiphon_agents.storage.sql import SqlStore
from antiphon_agents.thread import Threads
from tests.support.bridged import bridged_call
from tests.support.caller import AUDIO, TRANSCRIBED
from tests.support.fake_model import FakeModel, calls
from tests.support.line import open_line
from tests.support.replica import replica
from tests.support.servers import KEY, open_gateway
from tests.support.virtual_time import now

SPOOL = Path("unsaved")


class SlowStore:
    def __init__(self, seconds):
        self.seconds, self.times = seconds, {}
        self._stored = StoredThread()

    async def apply(self, thread_id, changes, revision):
        await asyncio.sleep(self.seconds)
        self._stored = self._stored.after(changes)
        self.times = {message.text: now() for message in self._stored.messages} | self.times


async def first_turn(store):
    async with open_line("Fine.", thread=Thread("t", store)) as line:
        began = now()
        await line.say("hello there")
        await line.reply()
    return line, line.all(AUDIO)[0]["at"] - began


@pytest.mark.virtual_time
async def test_a_turn_is_stored_before_the_client_has_its_words_and_audio_does_not_wait():
    line, delay = await first_turn(store := SlowStore(0.3))
    for text in ("hello there", "Fine."):
        told = [event for event in line.events if text in repr(event)]
        told = [
            event for event in told if event["type"] != "response.output_audio_transcript.delta"
        ]
        assert told and min(event["at"] for event in told) >= store.times[text]
    assert line.all(AUDIO)[0]["at"] < line.all(TRANSCRIBED)[0]["at"]
    assert delay == pytest.approx((await first_turn(None))[1])


@pytest.mark.virtual_time
async def test_the_next_reply_does_not_wait_behind_one_that_is_not_stored_yet():
    async def delay(store):
        async with open_line("one two three four", thread=Thread("t", store)) as line:
            await line.write("Hello")
            await line.next(AUDIO)
            await asyncio.sleep(1.1)
            await line.send("response.cancel")
            await line.send("response.create")
            began = now()
            await line.next("response.created")
            assert line.statuses == ["cancelled"]
            return (await line.next(AUDIO))["at"] - began

    assert await delay(SlowStore(0.9)) == pytest.approx(await delay(None))


@contextmanager
def locked(file):
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


async def test_kill_9_at_the_end_of_a_response_loses_nothing_even_in_an_outage():
    async with replica("one") as gateway:
        await gateway.ready()
        async with gateway.call(KEY, "thread_id=t") as caller:
            await caller.say("one")
            await caller.reply()
            with locked("one/antiphon.db"):
                await caller.say("two")
                await caller.reply()
                await gateway.kill()
    async with open_gateway(data_dir="one") as client:
        await client.gateway.ready()
        said = ["one", "So far: one.", "two", "So far: one, two."]
        assert [text for _, text in await client.history("t")] == said
    assert not any(Path("one/unsaved").iterdir())


class Flaky(SqlStore):
    is_away = False

    async def apply(self, *arguments):
        if self.is_away:
            raise StorageError("It is away.")
        return await super().apply(*arguments)


def threads_with_spool(store=None):
    threads = Threads(store or SqlStore(Database(None)))
    threads.spool = Spool(SPOOL)
    return threads


async def in_an_outage():
    """A stored thread, with every kind of change in the spool."""
    thread = await (threads := threads_with_spool(store := Flaky(Database(None)))).open("t")
    for text in ("Stored.", "Cut off.", "Removed."):
        thread.add(Message.of("user", text))
    thread.state["credits"] = 3
    await thread.save()
    store.is_away, (_, cut, removed) = True, thread.messages
    thread.add(Message.of("user", "Spooled zebra."))
    thread.replace(cut.with_text("Cut"))
    thread.remove(removed.id)
    thread.state["credits"] = 2
    thread.note_state()
    await thread.writes.until_durable()
    return threads, thread, store


async def recovered():
    await (threads := threads_with_spool()).recover(SqlStore(Database(None)).deleted_at)
    thread = await Threads(SqlStore(Database(None))).open("t")
    await threads.close()
    return [message.text for message in thread.messages], thread.state


async def test_a_spool_is_taken_over_only_from_a_process_that_has_gone():
    threads, _, _ = await in_an_outage()
    assert await recovered() == (["Stored.", "Cut off.", "Removed."], {"credits": 3})
    await threads.close()
    assert await recovered() == (["Stored.", "Cut", "Spooled zebra."], {"credits": 2})


async def test_a_conversation_that_went_on_elsewhere_keeps_its_later_turns_and_state():
    await (await in_an_outage())[0].close()
    elsewhere = await Threads(SqlStore(Database(None))).open("t")
    elsewhere.add(Message.of("user", "Later."))
    elsewhere.state["credits"] = 0
    await elsewhere.save()
    assert await recovered() == (["Stored.", "Cut", "Spooled zebra.", "Later."], {"credits": 0})


@pytest.mark.parametrize("ending", ["stored", "deleted here", "deleted elsewhere"])
async def test_the_spool_keeps_nothing_that_is_stored_or_deleted(ending):
    threads, thread, store = await in_an_outage()
    assert [file for file in SPOOL.rglob("*.json") if "zebra" in file.read_text()]
    if ending == "stored":
        store.is_away = False
        await thread.save()
        await thread.writes.until_spooled()
    elif ending == "deleted here":
        await threads.delete("t")
    else:
        await threads.close()
        await store.delete("t")
        assert await recovered() == ([], {})
    assert not list(SPOOL.rglob("*.json"))


@pytest.mark.parametrize("was_stored", [True, False])
async def test_a_spool_brings_no_deleted_words_to_a_thread_that_reuses_the_id(was_stored):
    thread = await (threads := threads_with_spool(store := Flaky(Database(None)))).open("t")
    if was_stored:
        thread.add(Message.of("user", "Stored."))
        await thread.save()
    store.is_away = True
    thread.add(Message.of("user", "My zebra is ill."))
    await threads.close()
    await store.delete("t")
    anew = await Threads(SqlStore(Database(None))).open("t")
    anew.add(Message.of("user", "Hello."))
    await anew.save()
    assert await recovered() == (["Hello."], {})


async def test_a_tools_result_is_on_the_disk_before_the_model_can_tell_of_it():
    def answer(request):
        if not request.messages[-1].tool_result:
            return calls("pay")
        return "Kept." if "Paid." in next(Path().rglob("unsaved/*/*.json")).read_text() else "Lost."

    agent = Agent("a", model=FakeModel(answer), tools=[Tool(lambda: "Paid.", name="pay")])
    async with (
        open_gateway(agent) as client,
        client.call() as caller,
        client.gateway.store.database.transaction(),
    ):
        await caller.write("Pay.", output_modalities=["text"])
        assert await caller.reply() == "Kept."


async def test_on_the_bridge_a_response_ends_only_when_its_turn_has_words():
    async with bridged_call("Fine.") as (caller, upstream):
        upstream.transcript_seconds = 1.2
        await caller.say("hello there")
        await caller.reply()
        assert caller.turns == ["hello there"]
