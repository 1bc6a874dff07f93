"""Which replicas are alive."""

import asyncio
import itertools
import secrets
import socket
import time
from pathlib import Path

import anyio.to_thread
import sqlalchemy as sa
from filelock import BaseFileLock, FileLock, Timeout

from antiphon_agents import ConfigError, StorageError
from antiphon_agents.storage.data_dir import make_data_dir
from antiphon_agents.storage.database import Database, insert_into

from ..tables import replicas

BEATS_PER_TAKEOVER = 6


class Replicas:
    def __init__(self, database: Database, data_dir: Path, takeover_seconds: float) -> None:
        self.id = ""
        self.beat_seconds = takeover_seconds / BEATS_PER_TAKEOVER
        self._database, self._data_dir, self._patience = database, data_dir, takeover_seconds
        self._claim: BaseFileLock | None = None
        self._beats: dict[tuple[str, float], float] = {}
        """Each replica's last beat, and when we first saw it. Clocks need not agree."""

    async def join(self) -> None:
        self.id, self._claim = await anyio.to_thread.run_sync(_claim_id, self._data_dir)
        await self.beat()

    async def beat(self) -> None:
        """Show that we are alive, and strike off those who have not for too long."""
        seen, now = {"seen_at": time.time()}, asyncio.get_running_loop().time()
        known, self._beats = self._beats, {}  # after an outage, everyone gets the full time again
        async with self._database.transaction() as connection:
            upsert = insert_into(connection, replicas).values(id=self.id, **seen)
            await connection.execute(upsert.on_conflict_do_update(index_elements=["id"], set_=seen))
        async with self._database.transaction() as connection:
            rows = await connection.execute(replicas.select())
            beats = {(name, at): known.get((name, at), now) for name, at in rows}
            for name, at in (beat for beat, since in beats.items() if now - since > self._patience):
                await connection.execute(replicas.delete().filter_by(id=name, seen_at=at))
        self._beats = beats

    async def alive(self) -> set[str]:
        async with self._database.transaction() as connection:
            return set(await connection.scalars(sa.select(replicas.c.id)))

    async def leave(self) -> None:
        if not self._claim:
            return
        try:
            async with self._database.transaction() as connection:
                await connection.execute(replicas.delete().filter_by(id=self.id))
        except StorageError:
            pass  # the others will notice
        finally:
            self._claim.release()


def _claim_id(data_dir: Path) -> tuple[str, BaseFileLock]:
    """That of an earlier process here, if one is free, so a restart takes up its work at once."""
    folder, numbers = make_data_dir(data_dir) / "replicas", itertools.count(1)
    while True:
        file = folder / str(next(numbers))
        try:
            (claim := FileLock(f"{file}.lock", thread_local=False)).acquire(blocking=False)
            if not (name := file.read_text() if file.exists() else ""):
                file.write_text(name := secrets.token_hex(6))
            return f"{socket.gethostname()}-{name}", claim
        except Timeout:
            continue
        except OSError as error:
            raise ConfigError(f"Cannot write to {folder}: {error.strerror}.") from error
