"""Whatever breaks, nothing that was said is lost."""

import asyncio
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

from antiphon_agents import Agent, Message, StorageError
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.sql import SqlStore
from antiphon_agents.thread import Threads
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.speech.silero import Silero
from tests.support.fake_model import FakeModel
from tests.support.fake_speech import Transcriber, fake_speech
from tests.support.line import open_line
from tests.support.panel import member, panel
from tests.support.postgresql import postgresql
from tests.support.replica import replica
from tests.support.servers import KEY, open_gateway, until

FOREVER = 10**6


async def stored(url=None):
    with suppress(StorageError):
        database = Database(url)
        try:
            return [m.text for m in (await SqlStore(database).load("t")).messages if m.text]
        finally:
            await database.close()


async def test_kill_9_during_writes_keeps_all_that_was_acknowledged():
    async def write(gateway, thread_id):
        with suppress(Exception):
            while True:
                said = f"{len(acknowledged[thread_id])}"
                task = {"type": "chat", "inputs": {"message": said, "sessionId": thread_id}}
                (await gateway.request("POST", "/api/v1/tasks", json=task)).raise_for_status()
                acknowledged[thread_id].append(said)

    acknowledged = {name: [] for name in "abcdef"}
    async with replica("one") as gateway:
        await gateway.ready()
        writers = asyncio.gather(*(write(gateway, name) for name in acknowledged))
        await until(lambda: min(map(len, acknowledged.values())) >= 3)
        await gateway.kill()
        await writers
    async with open_gateway(data_dir="one") as client:
        for name, turns in acknowledged.items():
            history = await client.history(name)
            assert [text for _, text in history[::2]][: len(turns)] == turns
            assert [role for role, _ in history[: 2 * len(turns)]] == ["user", "assistant"] * len(
                turns
            )
    with closing(sqlite3.connect("one/antiphon.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_a_call_and_its_consultation_outlast_a_database_that_is_away_for_10_s(caplog):
    model, members = FakeModel("First.", "Second."), [member(name, seconds=1) for name in "ab"]
    agent = Agent("helper", model=model, symposium=panel(*members), learn=False, record_calls=True)
    with postgresql() as server:
        url = server.create_database()
        async with open_gateway(agent, database_url=url, takeover_seconds=6) as client:
            async with client.call(await client.mint(antiphon={"thread_id": "t"})) as caller:
                await caller.write("Think hard about this. Where is it?")
                await caller.reply()
                await asyncio.to_thread(server.crash)
                outage = asyncio.create_task(asyncio.sleep(10))
                for words, answer in [("one", "First."), ("two", "Second.")]:
                    await caller.say(words)
                    assert await caller.reply() == answer
                minting = await client.request("POST", "/v1/realtime/client_secrets")
                assert minting.status_code == 503 and "Retry-After" in minting.headers
                async with client.call() as newcomer:
                    await newcomer.next("session.created")
                await outage
                await asyncio.to_thread(server.start)
                assert "It is five." in await caller.reply()
                assert not caller.errors
            await until(lambda: not client.gateway.capacity.in_use)
            await client.gateway.call_registry.until_logged()
            calls = (await client.get("/api/v1/calls"))["data"]
            assert [call["outcome"] for call in calls] == ["ended", "ended"]
            assert len((await client.get(f"/api/v1/calls/{calls[1]['id']}"))["turns"]) == 2
        assert (await stored(url))[2:6] == ["one", "First.", "two", "Second."]
    assert "is not saved yet" in caplog.text


async def test_a_caller_is_let_in_while_the_database_is_busy_and_logged_afterwards():
    async with open_gateway() as client:
        await client.gateway.ready()
        async with (
            client.gateway.store.database.transaction(),
            client.call() as caller,
        ):
            await caller.say("hello there")
            assert await caller.reply() == "Fine."
        await until(lambda: not client.gateway.capacity.in_use)
        await client.gateway.call_registry.until_logged()
        (call,) = (await client.get("/api/v1/calls"))["data"]
        assert call["outcome"] == "ended"
        await client.gateway.runtime.threads.until_saved()
        (thread,) = (await client.get("/api/v1/threads"))["data"]
        assert len(await client.history(thread["id"])) == 2


async def test_what_a_caller_waits_for_goes_ahead_of_a_backlog_of_writes():
    async def take(name, **options):
        async with database.transaction(**options):
            order.append(name)

    database, order = Database(None, stays_open=True), []
    await take("first")
    await asyncio.gather(*(take("write", can_wait=True) for _ in range(20)), take("caller"))
    await database.close()
    assert order.index("caller") <= 2


async def test_a_call_outlasts_a_full_disk(caplog):
    async def allow_pages(count):
        async with client.gateway.store.database.transaction() as connection:
            await connection.exec_driver_sql(f"PRAGMA max_page_count = {count}")

    async def is_saved():
        return await stored() == [long, "Fine.", "hello there", "Fine."]

    long = "word " * 5000
    async with open_gateway() as client, client.call(KEY, "thread_id=t") as caller:
        await allow_pages(1)  # which means as many as it has
        await caller.write(long)
        await caller.reply()
        await caller.say("hello there")
        assert await caller.reply() == "Fine."
        assert "disk is full" in caplog.text and "word word" not in caplog.text
        state = {"antiphon": {"state": {"a": long}}}
        minting = await client.request("POST", "/v1/realtime/client_secrets", json=state)
        assert minting.status_code == 503
        await allow_pages(10**6)
        await until(is_saved)


async def test_a_write_whose_answer_was_lost_is_not_made_twice(monkeypatch):
    class Unlucky(SqlStore):
        async def apply(self, *arguments):
            self.apply = super().apply
            await self.apply(*arguments)
            raise StorageError("The connection broke during the commit.")

    thread = await Threads(Unlucky(Database(None))).open("t")
    thread.add(Message.of("user", "Once."))
    with suppress(StorageError):
        await thread.save()
    await thread.settle()
    assert await stored() == ["Once."]


async def test_what_another_wrote_is_taken_in_beside_unsaved_changes():
    ours, theirs = Threads(SqlStore(Database(None))), Threads(SqlStore(Database(None)))
    thread = await ours.open("t")
    thread.state |= {"cart": (cart := []), "old": 1}
    await thread.save()
    other = await theirs.open("t")
    other.add(Message.of("assistant", "Theirs."))
    other.state["new"] = other.state.pop("old")
    await other.save()
    cart.append("tea")
    thread.add(Message.of("user", "Ours."))
    await ours.refresh("t")
    cart.append("milk")
    assert [message.text for message in thread.messages] == ["Theirs.", "Ours."]
    await thread.save()
    assert thread.state == (await theirs.open("t")).state == {"cart": ["tea", "milk"], "new": 1}


async def test_a_turn_outlasts_an_inference_worker_that_throws():
    class Shaky(Transcriber):
        async def transcribe(self, audio, hints, due):
            await scheduler.run(lambda _: 1 / divisors.pop(), due)
            return await super().transcribe(audio, hints, due)

    scheduler, divisors = Scheduler(1), [1, 1, 0]
    async with open_line("Fine.", speech=replace(fake_speech(), transcriber=Shaky())) as line:
        await line.say("hello there")
        assert (await line.reply(), line.turns, line.errors) == ("Fine.", ["hello there"], [])


async def test_one_calls_failure_in_the_detector_holds_up_no_other():
    silero = Silero()
    frames = [np.zeros((1, 512), kind) for kind in (np.float32, np.complex64, np.float32)]
    asking = [silero.new_detector().speech_probabilities(each) for each in frames]
    first, failed, last = await asyncio.gather(*asking, return_exceptions=True)
    assert isinstance(failed, Exception) and first == last and first[0] < 0.1


@pytest.mark.virtual_time
async def test_the_words_decide_when_the_turn_model_throws():
    class Broken:
        async def sounds_finished(self, audio, due):
            raise MemoryError

    async with open_line("Fine.", speech=replace(fake_speech(), turn_model=Broken())) as line:
        await line.say("hello there")
        assert await line.reply() == "Fine."


@pytest.mark.virtual_time
@pytest.mark.parametrize("stalls", ["model", "model in mid-reply", "voice"])
async def test_the_turn_is_kept_and_the_next_is_answered_when_a_provider_stalls(stalls):
    answer = {"model": FOREVER, "voice": "Well."}.get(stalls, ["It is here. And", FOREVER])
    async with open_line(answer, "Fine.") as line:
        line.speech.default_voice.seconds = FOREVER if stalls == "voice" else 0.05
        await line.say("hello there")
        await line.reply()
        assert line.statuses == ["failed"] and len(line.failures) == 1
        line.speech.default_voice.seconds = 0.05
        await line.say("one two")
        assert await line.reply() == "Fine."
        asked = " ".join(text for role, text in line.model.shown() if role == "user")
        assert asked == "hello there one two"
        assert line.turns == ["hello there", "one two"] and not line.model.open_streams


@pytest.mark.virtual_time
async def test_a_transcriber_that_stalls_is_reported_and_the_next_turn_is_heard():
    async with open_line("Fine.") as line:
        line.speech.transcriber.seconds = FOREVER
        await line.say("hello there")
        assert await line.reply() == Agent.repeat_phrase
        assert line.failures[0]["code"] == "transcription_failed"
        line.speech.transcriber.seconds = 0.1
        await line.pause(2)
        await line.say("one two")
        assert await line.reply() == "Fine." and line.turns[-1] == "one two"


async def test_a_nul_in_a_request_is_not_taken_for_an_outage(postgresql_server):
    routes = {
        "GET /api/v1/consultations?sessionId=%00": 400,
        "GET /api/v1/consultations/%00": 404,
        "POST /api/v1/consultations/%00/cancel": 404,
        "GET /api/v1/calls?agent=%00": 400,
        "POST /v1/realtime/calls/%00/hangup": 404,
        "DELETE /api/v1/threads/%00": 404,
    }
    async with open_gateway(database_url=postgresql_server.create_database()) as client:
        assert {r: (await client.request(*r.split())).status_code for r in routes} == routes
