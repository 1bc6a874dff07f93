import asyncio
import logging
import time
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
import sqlalchemy as sa

from antiphon_agents import Agent, StorageError
from antiphon_agents.storage.sql import threads
from antiphon_gateway.calls.log import CallLog
from antiphon_gateway.consultations.worker import ConsultationWorker
from antiphon_gateway.tables import calls, consultations
from tests.support.fake_model import FakeModel
from tests.support.panel import member, panel
from tests.support.servers import KEY, open_gateway, until

LONG_AGO = time.time() - 31 * 86_400


def recording_agent(seconds=0):
    members = [member(name, seconds=seconds) for name in ("ash", "birch")]
    return Agent("a", model=FakeModel(), symposium=panel(*members), learn=False, record_calls=True)


async def everything_stored(client):
    """DBOS's tables too."""

    def dump(connection):
        tables = sa.MetaData()
        for schema in {None, "dbos"} & {None, *sa.inspect(connection).get_schema_names()}:
            tables.reflect(connection, schema)
        return [(t.name, connection.execute(t.select()).all()) for t in tables.sorted_tables]

    async with client.gateway.store.database.transaction() as connection:
        return {name: repr(rows) for name, rows in await connection.run_sync(dump)}


async def consult_in_a_call(client, thread_id, *, waits=True):
    async with client.call(KEY, f"thread_id={thread_id}&events=true") as caller:
        await caller.write(f"Think hard about this. Where is {thread_id}?")
        started = await caller.next(f"antiphon.consultation.{'completed' if waits else 'phase'}")
    await until(lambda: not client.gateway.capacity.in_use)
    await client.gateway.call_registry.until_logged()
    return started["consultation_id"], caller.all("antiphon.call.started")[0]["call_id"]


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")
@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize("is_over", [True, False])
async def test_deleting_a_thread_leaves_no_trace_in_any_table(is_over, caplog):
    async with open_gateway(recording_agent(0 if is_over else 10**6)) as client:
        traces = "zebra", *await consult_in_a_call(client, "zebra", waits=is_over)

        async def tables_with_traces():
            stored = await everything_stored(client)
            return {name for name, rows in stored.items() if any(each in rows for each in traces)}

        kept = {"workflow_status", "antiphon_recordings", "antiphon_consultation_journal"}
        assert await tables_with_traces() >= kept
        assert (await client.request("DELETE", "/api/v1/threads/zebra")).is_success
        assert await tables_with_traces() == set()
    assert not any(b"zebra" in file.read_bytes() for file in Path().glob(".antiphon/antiphon.db*"))
    assert "ERROR" not in caplog.text


async def test_deleting_a_consultation_that_the_queue_still_holds_is_no_error(monkeypatch, caplog):
    deleted, work_on = asyncio.Event(), ConsultationWorker.work_on

    async def linger(*arguments):
        await work_on(*arguments)
        await deleted.wait()

    monkeypatch.setattr(ConsultationWorker, "work_on", linger)
    async with open_gateway(recording_agent()) as client:
        await consult_in_a_call(client, "zebra")
        assert (await client.request("DELETE", "/api/v1/threads/zebra")).is_success
        log, logged = logging.getLogger("dbos"), []
        watching = [lambda record: logged.append(record) or True, *log.filters]
        monkeypatch.setattr(log, "filters", watching)
        deleted.set()
        await until(lambda: logged)
    assert "ERROR" not in caplog.text


@pytest.mark.usefixtures("on_each_database")
async def test_retention_deletes_what_is_old_and_not_in_use():
    async def ids(route):
        return {each.get("sessionId", each["id"]) for each in (await client.get(route))["data"]}

    async with open_gateway(recording_agent(), retention_days=30) as client:
        for thread_id in ("old", "revived", "busy"):
            await consult_in_a_call(client, thread_id)
        async with client.call(KEY, "thread_id=busy"):
            await client.gateway.runtime.threads.until_saved()
            async with client.gateway.store.database.transaction() as connection:
                for table in (calls, consultations):
                    await connection.execute(table.update().values(created_at=LONG_AGO))
                untouched = threads.update().where(threads.c.id != "revived")
                await connection.execute(untouched.values(updated_at=LONG_AGO))
            await client.gateway._periodic_tasks._tidy()
            assert await ids("/api/v1/threads") == {"revived", "busy"}
            assert await ids("/api/v1/calls") == {"busy"}
            assert await ids("/api/v1/consultations") == set()


async def test_a_call_that_is_logged_late_does_not_bring_its_deleted_thread_back(monkeypatch):
    async with open_gateway() as client:
        with monkeypatch.context() as outage:
            outage.setattr(CallLog, "add", AsyncMock(side_effect=StorageError("It is away.")))
            async with client.call(KEY, "thread_id=zebra"):
                await client.gateway.runtime.threads.until_saved()
                assert (await client.request("DELETE", "/api/v1/threads/zebra")).is_success
        await until(lambda: not client.gateway.capacity.in_use)
        await client.gateway.call_registry.until_logged()
        assert "zebra" not in repr(await everything_stored(client))


async def test_a_phone_ticket_that_nobody_takes_does_not_wait_for_the_next_call():
    async with open_gateway() as client:
        await client.gateway.ready()
        for number, seconds in [("+15550100", 30), ("+15550199", -1)]:
            await client.gateway.phone.tickets.leave(number, {"caller_number": number}, seconds)
        await client.gateway._periodic_tasks._tidy()
        left = (await everything_stored(client))["antiphon_phone_tickets"]
    assert "+15550100" in left and "+15550199" not in left


async def test_a_call_cannot_bring_its_deleted_thread_back_by_consulting():
    async with open_gateway(recording_agent()) as client, client.call(KEY, "thread_id=t") as caller:
        await caller.add_text("Where is the zebra?")
        await client.gateway.runtime.threads.until_saved()
        assert (await client.request("DELETE", "/api/v1/threads/t")).is_success
        await caller.write("Think hard about this.", output_modalities=["text"])
        await caller.reply()
        assert "zebra" not in repr(await everything_stored(client))
