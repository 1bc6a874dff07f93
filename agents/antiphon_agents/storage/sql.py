"""Threads in SQL tables."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio.to_thread
import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from ..messages import Message
from .base import Added, Change, Removed, Replaced, StateChanged, StoredThread, thread_digest
from .database import INSERTS, Database, insert_into

MIGRATIONS = Path(__file__).with_name("migrations"), "antiphon_agents_version"
MESSAGE = TypeAdapter(Message)
REMEMBER_DELETIONS_SECONDS = 365 * 86_400

metadata = sa.MetaData()
threads = sa.Table(
    "antiphon_threads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.JSON, nullable=False),
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False, index=True),
)
messages = sa.Table(
    "antiphon_messages",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey(threads.c.id), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("body", sa.JSON, nullable=False),
    sa.Index("antiphon_messages_in_order", "thread_id", "position"),
)
deletions = sa.Table(
    "antiphon_deletions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("deleted_at", sa.Double, nullable=False, index=True),
)


class SqlStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    async def migrate(self) -> None:
        await self.database.migrate(*MIGRATIONS)

    async def load(self, thread_id: str, known: str | None = None) -> StoredThread | None:
        await self.migrate()
        bodies = sa.select(sa.cast(messages.c.body, sa.Text))
        bodies = bodies.where(messages.c.thread_id == thread_id).order_by(messages.c.position)
        async with self.database.transaction() as connection:
            row = (await connection.execute(threads.select().filter_by(id=thread_id))).first()
            if not row or row.revision == known:
                return None if row else StoredThread()
            texts = (await connection.scalars(bodies)).all()
        stored = await anyio.to_thread.run_sync(lambda: list(map(MESSAGE.validate_json, texts)))
        return StoredThread(stored, row.state, row.revision)

    async def apply(self, thread_id: str, changes: Sequence[Change], revision: str) -> str | None:
        await self.migrate()
        async with self.database.transaction(can_wait=True) as connection:
            statements, which = _statements(connection.dialect.name), {"thread": thread_id}
            last_revision = await connection.scalar(statements.touch, which | {"now": time.time()})
            for change in changes:
                await _apply(connection, thread_id, change)
            await connection.execute(statements.update, which | {"revision": revision})
        return last_revision or None

    async def page(self, limit: int, before: tuple[float, str] | None) -> list[dict[str, Any]]:
        """The newest threads that precede the one with this creation time and id."""
        await self.migrate()
        count = sa.select(sa.func.count()).where(messages.c.thread_id == threads.c.id)
        columns = (threads.c.id, threads.c.created_at, threads.c.updated_at)
        query = sa.select(*columns, count.scalar_subquery().label("message_count"))
        if before:
            query = query.where(sa.tuple_(threads.c.created_at, threads.c.id) < before)
        query = query.order_by(threads.c.created_at.desc(), threads.c.id.desc()).limit(limit)
        async with self.database.transaction() as connection:
            return [dict(row) for row in (await connection.execute(query)).mappings()]

    async def delete(self, *thread_ids: str) -> bool:
        """False if there was none of them."""
        await self.migrate()
        theirs = threads.c.id.in_(thread_ids)
        async with self.database.transaction() as connection:
            await _note_deletions(connection, thread_ids)
            await connection.execute(sa.select(threads.c.id).where(theirs).with_for_update())
            await connection.execute(messages.delete().where(messages.c.thread_id.in_(thread_ids)))
            return bool((await connection.execute(threads.delete().where(theirs))).rowcount)

    async def deleted_at(self, thread_id: str) -> float:
        """When a thread with this id was last deleted, or 0."""
        query = sa.select(deletions.c.deleted_at).filter_by(digest=thread_digest(thread_id))
        async with self.database.transaction() as connection:
            return await connection.scalar(query) or 0


async def _note_deletions(connection: AsyncConnection, thread_ids: Sequence[str]) -> None:
    now, insert = time.time(), insert_into(connection, deletions)
    upsert = insert.on_conflict_do_update(index_elements=["digest"], set_={"deleted_at": now})
    await connection.execute(
        upsert, [{"digest": thread_digest(each), "deleted_at": now} for each in thread_ids]
    )
    forgotten = deletions.c.deleted_at < now - REMEMBER_DELETIONS_SECONDS
    await connection.execute(deletions.delete().where(forgotten))


async def _apply(connection: AsyncConnection, thread_id: str, change: Change) -> None:
    statements = _statements(connection.dialect.name)
    match change:
        case Added(message, before):
            position = await _make_room(connection, thread_id, before) if before else None
            await connection.execute(statements.add, _row(thread_id, message) | {"place": position})
        case Replaced(message):
            await connection.execute(statements.replace, _row(thread_id, message))
        case Removed(message_id):
            delete = messages.delete().filter_by(thread_id=thread_id, id=message_id)
            await connection.execute(delete)
        case StateChanged():
            old = await connection.scalar(sa.select(threads.c.state).filter_by(id=thread_id))
            state = change.applied_to(old or {})
            await connection.execute(statements.update, {"thread": thread_id, "state": state})


async def _make_room(connection: AsyncConnection, thread_id: str, before: str) -> int | None:
    position, in_thread = messages.c.position, messages.c.thread_id == thread_id
    taken = await connection.scalar(sa.select(position).where(in_thread, messages.c.id == before))
    if not taken:
        return None
    later = messages.update().where(in_thread, position >= taken)
    await connection.execute(later.values(position=position + 1))
    return int(taken)


def _row(thread_id: str, message: Message) -> dict[str, Any]:
    body = MESSAGE.dump_python(message, mode="json")
    return {"thread": thread_id, "message": message.id, "body": body}


class _Statements:
    """Those of every turn. To build one takes longer than to run it."""

    def __init__(self, dialect: str) -> None:
        thread, message = (sa.bindparam(name, type_=sa.Text) for name in ("thread", "message"))
        now, place = sa.bindparam("now", type_=sa.Double), sa.bindparam("place", type_=sa.Integer)
        new = {"id": thread, "state": {}, "revision": "", "created_at": now, "updated_at": now}
        upsert = INSERTS[dialect](threads).values(new)
        upsert = upsert.on_conflict_do_update(index_elements=["id"], set_={"updated_at": now})
        self.touch = upsert.returning(threads.c.revision)
        """It makes other writers of the thread wait."""
        self.update = threads.update().filter_by(id=thread)
        after_last = sa.select(sa.func.max(messages.c.position) + 1).filter_by(thread_id=thread)
        position = sa.func.coalesce(place, after_last.scalar_subquery(), 1)
        insert = INSERTS[dialect](messages).values(thread_id=thread, id=message, position=position)
        self.add = insert.on_conflict_do_nothing()
        self.replace = messages.update().filter_by(thread_id=thread, id=message)


_statements = functools.cache(_Statements)
