import asyncio
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from antiphon_agents import Agent, Image, Message, StorageError, Thread, ToolCall, ToolResult
from antiphon_agents.knowledge import tables as knowledge
from antiphon_agents.storage import sql
from antiphon_agents.storage.database import Database
from antiphon_agents.thread import Threads
from antiphon_gateway import tables
from tests.support.fake_model import FakeModel
from tests.support.files import PNG


def reopen(thread_id="t"):
    return Threads(sql.SqlStore(Database(None))).open(thread_id)


async def test_every_kind_of_change_is_stored():
    thread = await reopen()
    first, gone = Message.of("user", "Zoë'); DROP TABLE--\0😀"), Message.of("user", "gone")
    for message in (first, gone, Message("assistant", (ToolCall("c", "f", "{}"),))):
        thread.add(message)
    thread.add(Message("tool", (ToolResult("c", "no", is_error=True),)))
    thread.add(early := Message.of("assistant", "early"), before=first.id)
    thread.replace(early.with_text("ear", "interrupted"))
    thread.remove(gone.id)
    thread.state["cart"] = [1, {"a": None}]
    await thread.save()
    again = await reopen()
    assert (again.messages, again.state) == (thread.messages, thread.state)


async def test_two_writers_lose_nothing():
    writers = [await reopen(), await reopen()]
    for number in range(10):
        for index, thread in enumerate(writers):
            thread.add(Message.of("user", f"{index} {number}"))
            thread.state[str(index)] = number
    await asyncio.gather(*(thread.save() for thread in writers))
    merged = await reopen()
    assert (len(merged.messages), merged.state) == (20, {"0": 9, "1": 9})


@pytest.mark.virtual_time
async def test_changes_wait_out_a_database_that_is_down():
    class Store:
        is_down, changes = True, []

        async def apply(self, thread_id, changes, revision):
            if self.is_down:
                raise StorageError("down")
            self.changes += changes

    thread = Thread("t", store := Store())
    thread.add(message := Message.of("user", "Keep this."))
    await asyncio.sleep(30)
    store.is_down = False
    await asyncio.sleep(3)
    assert [change.message for change in store.changes] == [message]


async def test_the_migrations_build_the_tables_that_the_code_uses():
    def differences(connection):
        def is_declared(name, kind, _):
            return kind != "table" or not re.search("_version$|^antiphon_words", name)

        options = {"include_name": is_declared}
        context = MigrationContext.configure(connection, opts=options)
        return compare_metadata(context, [sql.metadata, tables.metadata, knowledge.metadata])

    database = Database(None)
    await sql.SqlStore(database).migrate()
    await tables.migrate(database)
    async with database.transaction() as connection:
        assert await connection.run_sync(differences) == []


async def test_a_database_from_a_later_release_is_left_alone():
    await reopen()
    with closing(sqlite3.connect(".antiphon/antiphon.db")) as database, database:
        database.execute("UPDATE antiphon_agents_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer Antiphon"):
        await reopen()


WRITER = """
import asyncio, sys
from antiphon_agents import Agent, Message

async def main(name):
    for number in range(25):
        thread = await Agent("a").thread("t")
        thread.add(Message.of("user", f"{name} {number}"))
        thread.state[name] = number
        await thread.save()

asyncio.run(main(sys.argv[1]))
"""


async def test_writers_in_several_processes_lose_nothing():
    writers = [await asyncio.create_subprocess_exec(sys.executable, "-c", WRITER, n) for n in "abc"]
    assert [await writer.wait() for writer in writers] == [0, 0, 0]
    thread = await reopen()
    for name in "abc":
        texts = [message.text for message in thread.messages if message.text[0] == name]
        assert texts == [f"{name} {number}" for number in range(25)]
    assert thread.state == {"a": 24, "b": 24, "c": 24}


async def test_an_open_thread_takes_in_what_another_process_wrote():
    ours = Threads(sql.SqlStore(Database(None)))
    for text, threads in [("One", ours), ("Two", None), ("Three", ours)]:
        thread = await (threads.open("t") if threads else reopen())
        thread.add(Message.of("user", text))
        await thread.save()
    assert [message.text for message in thread.messages] == ["One", "Two", "Three"]


class Shelf:
    def __init__(self, values):
        self.values, self.inits = values, 0

    def init(self):
        self.inits += 1

    def get(self, key):
        return self.values.get(key)

    async def set(self, key, value):
        await asyncio.sleep(0)
        self.values[key] = value


async def test_any_object_with_init_get_and_set_keeps_threads():
    shelf, model = Shelf({}), FakeModel()
    agent = Agent("a", model=model, store=shelf)
    await asyncio.gather(*(agent.run(["Look", Image(PNG)], thread="t") for _ in range(5)))
    thread = await agent.thread("t")
    thread.state["cart"], thread.model = ["tea"], "groq:small"
    await thread.save()
    again = await Agent("a", store=Shelf(shelf.values)).thread("t")
    assert (again.messages, again.state, again.model) == (
        thread.messages,
        thread.state,
        "groq:small",
    )
    assert (len(again.messages), shelf.inits) == (10, 1)
    assert not Path(".antiphon").exists()


async def test_a_foreign_value_is_not_overwritten():
    shelf = Shelf({"t": '{"colour": "red"}'})
    with pytest.raises(StorageError, match="not a thread"):
        await Agent("a", model=FakeModel(), store=shelf).run("Hi", thread="t")
    assert shelf.values == {"t": '{"colour": "red"}'}


async def test_new_databases_open_side_by_side(tmp_path):
    stores = [sql.SqlStore(Database(None, tmp_path / name)) for name in "abcd"]
    assert await asyncio.gather(*(store.migrate() for store in stores)) == [None] * 4
