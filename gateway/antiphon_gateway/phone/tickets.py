"""What one request of a call leaves for the next. Each can be had once, from any replica."""

import time

from antiphon_agents.storage.database import Database

from ..errors import Json
from ..keys import digest_of
from ..tables import migrate, phone_tickets


class Tickets:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def leave(self, key: str, content: Json, seconds: float) -> None:
        row = {"digest": digest_of(key), "expires_at": time.time() + seconds, "content": content}
        async with self._database.transaction() as connection:
            await connection.execute(phone_tickets.delete().filter_by(digest=row["digest"]))
            await connection.execute(phone_tickets.insert().values(row))

    async def take(self, key: str) -> Json | None:
        await migrate(self._database)
        taking = phone_tickets.delete().filter_by(digest=digest_of(key)).returning(phone_tickets)
        async with self._database.transaction() as connection:
            row = (await connection.execute(taking)).first()
        return row.content if row and row.expires_at > time.time() else None

    async def forget_expired(self) -> None:
        expired = phone_tickets.c.expires_at < time.time()
        async with self._database.transaction() as connection:
            await connection.execute(phone_tickets.delete().where(expired))
