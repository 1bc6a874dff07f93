"""Callers' objections to entries. One keeps an entry from that caller, and flags it."""

import hashlib
import json

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from ..storage.database import Database, insert_into
from ..storage.sql import threads
from .records import Verdict, caller_in
from .tables import objections


class Feedback:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def note(
        self, entry_id: str, caller: str, verdict: Verdict, thread_id: str | None
    ) -> None:
        """It replaces that caller's earlier verdict, and is deleted with the thread."""
        key = _key(entry_id, caller)
        new = {"thread_id": thread_id, "is_reviewed": False}
        async with self._database.transaction() as connection:
            if verdict == "correct":
                await connection.execute(objections.delete().filter_by(**key))
                return
            await lock_thread(connection, thread_id)
            upsert = insert_into(connection, objections).values(key | new)
            await connection.execute(upsert.on_conflict_do_update(index_elements=[*key], set_=new))

    async def has_objected(self, entry_id: str, caller: str) -> bool:
        own = sa.select(objections.c.caller).filter_by(**_key(entry_id, caller))
        async with self._database.transaction() as connection:
            return bool(await connection.scalar(own))

    async def thread_of(self, caller: str) -> str | None:
        """The latest thread of a caller whose verdict the operator passes on."""
        in_state = sa.cast(threads.c.state, sa.Text).contains(
            json.dumps(caller)[1:-1], autoescape=True
        )
        query = sa.select(threads.c.id, threads.c.state).where(in_state | (threads.c.id == caller))
        async with self._database.transaction() as connection:
            rows = await connection.execute(query.order_by(threads.c.updated_at.desc()))
        return next((r.id for r in rows if caller in (r.id, caller_in(r.id, r.state))), None)


async def lock_thread(connection: AsyncConnection, thread_id: str | None) -> bool:
    """False if it is not stored. Deleting it then waits, and so finds what is being added."""
    own = sa.select(threads.c.id).filter_by(id=thread_id).with_for_update(read=True)
    return bool(await connection.scalar(own))


def _key(entry_id: str, caller: str) -> dict[str, str]:
    return {"entry_id": entry_id, "caller": digest_of(f"caller {caller}")}


def digest_of(voter: str) -> str:
    return hashlib.sha256(voter.encode(errors="replace")).hexdigest()
