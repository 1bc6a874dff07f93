"""Threads in SQL tables."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio.to_thread
import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from ..messages import Message
from .base import Added, Change, Removed, Replaced, StateChanged, StoredThread
from .database import Database, insert_into

MIGRATIONS = Path(__file__).with_name("migrations"), "antiphon_agents_version"
MESSAGE = TypeAdapter(Message)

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
        async with self.database.transaction() as connection:
            last_revision = await _touch(connection, thread_id)
            for change in changes:
                await _apply(connection, thread_id, change)
            update = threads.update().filter_by(id=thread_id)
            await connection.execute(update.values(revision=revision))
        return last_revision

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
            await connection.execute(sa.select(threads.c.id).where(theirs).with_for_update())
            await connection.execute(messages.delete().where(messages.c.thread_id.in_(thread_ids)))
            return bool((await connection.execute(threads.delete().where(theirs))).rowcount)


async def _touch(connection: AsyncConnection, thread_id: str) -> str | None:
    """Create or update the thread's row, which makes other writers wait. Returns its revision."""
    now = time.time()
    row = {"id": thread_id, "state": {}, "revision": "", "created_at": now, "updated_at": now}
    upsert = insert_into(connection, threads).values(row)
    upsert = upsert.on_conflict_do_update(index_elements=["id"], set_={"updated_at": now})
    return await connection.scalar(upsert.returning(threads.c.revision)) or None


async def _apply(connection: AsyncConnection, thread_id: str, change: Change) -> None:
    match change:
        case Added(message, before):
            position = await _make_room(connection, thread_id, before)
            row = {"thread_id": thread_id, "id": message.id, "position": position}
            insert = insert_into(connection, messages).values(**row, body=_body(message))
            await connection.execute(insert.on_conflict_do_nothing())
        case Replaced(message):
            update = messages.update().filter_by(thread_id=thread_id, id=message.id)
            await connection.execute(update.values(body=_body(message)))
        case Removed(message_id):
            delete = messages.delete().filter_by(thread_id=thread_id, id=message_id)
            await connection.execute(delete)
        case StateChanged(updated, removed):
            old = await connection.scalar(sa.select(threads.c.state).filter_by(id=thread_id))
            state = {key: value for key, value in (old or {}).items() if key not in removed}
            state.update(updated)
            await connection.execute(threads.update().filter_by(id=thread_id).values(state=state))


async def _make_room(connection: AsyncConnection, thread_id: str, before: str | None) -> int:
    position = messages.c.position
    in_thread = messages.c.thread_id == thread_id
    taken = before and await connection.scalar(
        sa.select(position).where(in_thread, messages.c.id == before)
    )
    if not taken:
        return (await connection.scalar(sa.select(sa.func.max(position)).where(in_thread)) or 0) + 1
    later = messages.update().where(in_thread, position >= taken)
    await connection.execute(later.values(position=position + 1))
    return int(taken)


def _body(message: Message) -> Any:
    return MESSAGE.dump_python(message, mode="json")
