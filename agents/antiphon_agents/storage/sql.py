"""Threads in SQL tables."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from ..messages import Message
from .base import Added, Change, Removed, Replaced, StateChanged, StoredThread
from .database import Database

MIGRATIONS = Path(__file__).with_name("migrations")
MESSAGE = TypeAdapter(Message)

metadata = sa.MetaData()
threads = sa.Table(
    "antiphon_threads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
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
        self._database = database

    async def migrate(self) -> None:
        await self._database.migrate(MIGRATIONS, "antiphon_agents_version")

    async def load(self, thread_id: str) -> StoredThread:
        await self.migrate()
        bodies = sa.select(messages.c.body).filter_by(thread_id=thread_id).order_by("position")
        async with self._database.transaction() as connection:
            return StoredThread(
                [MESSAGE.validate_python(body) for body in await connection.scalars(bodies)],
                await connection.scalar(sa.select(threads.c.state).filter_by(id=thread_id)) or {},
            )

    async def apply(self, thread_id: str, changes: Sequence[Change]) -> None:
        await self.migrate()
        async with self._database.transaction() as connection:
            await _touch(connection, thread_id)
            for change in changes:
                await _apply(connection, thread_id, change)


async def _touch(connection: AsyncConnection, thread_id: str) -> None:
    """Create or update the thread's row, which also makes other writers wait."""
    now = time.time()
    dialect: Any = sqlite if connection.dialect.name == "sqlite" else postgresql
    insert = dialect.insert(threads).values(id=thread_id, state={}, created_at=now, updated_at=now)
    await connection.execute(
        insert.on_conflict_do_update(index_elements=["id"], set_={"updated_at": now})
    )


async def _apply(connection: AsyncConnection, thread_id: str, change: Change) -> None:
    match change:
        case Added(message, before):
            position = await _make_room(connection, thread_id, before)
            row = {"thread_id": thread_id, "id": message.id, "position": position}
            await connection.execute(messages.insert().values(**row, body=_body(message)))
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
