"""What one request of a call leaves for the next. Each can be taken once, on any replica."""

import time

import sqlalchemy as sa

from antiphon_agents.storage.database import Database, insert_into

from ..errors import Json
from ..keys import digest_of
from ..tables import migrate, phone_tickets


class Tickets:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def leave(self, key: str, content: Json, seconds: float) -> None:
        row = _row(key, content, seconds)
        async with self._database.transaction() as connection:
            await connection.execute(phone_tickets.delete().filter_by(digest=row["digest"]))
            await connection.execute(phone_tickets.insert().values(row))

    async def claim(self, key: str, content: Json, seconds: float) -> Json:
        """Leaves it unless one is there already. Either way, gives the one that stands."""
        await migrate(self._database)
        row, columns = _row(key, content, seconds), phone_tickets.c
        same = columns.digest == row["digest"]
        async with self._database.transaction() as connection:
            insert = insert_into(connection, phone_tickets).values(row)
            has_expired = columns.expires_at < time.time()
            await connection.execute(
                insert.on_conflict_do_update(index_elements=["digest"], set_=row, where=has_expired)
            )
            standing = (await connection.execute(phone_tickets.select().where(same))).first()
        return dict(standing.content) if standing else content

    async def read(self, key: str) -> Json | None:
        """And leave it there."""
        return await self._first(phone_tickets.select().filter_by(digest=digest_of(key)))

    async def take(self, key: str) -> Json | None:
        taking = phone_tickets.delete().filter_by(digest=digest_of(key))
        return await self._first(taking.returning(phone_tickets))

    async def forget_expired(self) -> None:
        expired = phone_tickets.c.expires_at < time.time()
        async with self._database.transaction() as connection:
            await connection.execute(phone_tickets.delete().where(expired))

    async def _first(self, statement: sa.Executable) -> Json | None:
        await migrate(self._database)
        async with self._database.transaction() as connection:
            row = (await connection.execute(statement)).first()
        return row.content if row and row.expires_at > time.time() else None


def _row(key: str, content: Json, seconds: float) -> Json:
    return {"digest": digest_of(key), "expires_at": time.time() + seconds, "content": content}
