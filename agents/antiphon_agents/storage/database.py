"""A SQL database, brought up to date by Alembic."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from ..errors import ConfigError, StorageError, first_line
from .data_dir import DEFAULT_DATA_DIR, make_data_dir

NOTICING_OUTAGES = {"connect_timeout": "5", "keepalives_idle": "5", "tcp_user_timeout": "10000"}
"""libpq's own defaults wait a quarter of an hour or more for a server that has vanished."""
INSERTS: dict[str, Callable[[sa.Table], sqlite.Insert | postgresql.Insert]] = {
    "sqlite": sqlite.insert,
    "postgresql": postgresql.insert,
}


class Database:
    def __init__(
        self, url: str | None, data_dir: Path = DEFAULT_DATA_DIR, *, stays_open: bool = False
    ) -> None:
        """With no `url`, a SQLite file in `data_dir`. One that `stays_open` must be closed."""
        try:
            address = sa.make_url(url) if url else _sqlite_in(data_dir)
            self.name = str(address.difference_update_query(["password"]))
            if (kind := address.get_backend_name()) == "sqlite":
                self._engine = _open_sqlite(address, stays_open=stays_open)
            elif kind in ("postgres", "postgresql"):
                self._engine = _open_postgresql(address)
            else:
                raise ValueError("it must begin with sqlite:// or postgresql://")
        except (SQLAlchemyError, ValueError) as error:
            raise ConfigError(f"The database URL is unusable: {first_line(error)}.") from error
        self._migrated: set[Path] = set()
        self._patient = asyncio.Lock() if kind == "sqlite" and stays_open else nullcontext()

    @property
    def plain_url(self) -> str:
        """With no driver, for a library that brings its own."""
        url = self._engine.url
        return url.set(drivername=url.get_backend_name()).render_as_string(hide_password=False)

    @asynccontextmanager
    async def transaction(self, *, can_wait: bool = False) -> AsyncIterator[AsyncConnection]:
        """Of those that `can_wait`, one at a time queues for SQLite's only connection."""
        turn = self._patient if can_wait else nullcontext()
        try:
            async with turn, self._engine.begin() as connection:
                yield connection
        except (SQLAlchemyError, OSError) as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise StorageError(f"The database {self.name} failed: {cause}.") from error

    async def migrate(self, scripts: Path, version_table: str) -> None:
        """Apply the outstanding migrations of one package. Each has a version table of its own."""
        if scripts not in self._migrated:
            async with self.transaction() as connection:
                await take_turn(connection, "migrations")
                await connection.run_sync(_upgrade, scripts, version_table)
            self._migrated.add(scripts)

    async def rehearse(self, scripts: Path, version_table: str) -> None:
        """Raises what `migrate` would, and changes nothing."""
        async with self.transaction() as connection:
            await connection.run_sync(_upgrade, scripts, version_table)
            await connection.rollback()

    async def close(self) -> None:
        await self._engine.dispose()


async def take_turn(connection: AsyncConnection, name: str) -> None:
    """Wait for other transactions that have asked with this name. On SQLite, all take turns."""
    if connection.dialect.name == "postgresql":
        lock = sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"antiphon {name}"))
        await connection.execute(sa.select(lock))


def insert_into(connection: AsyncConnection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """One that can say what happens on a conflict."""
    return INSERTS[connection.dialect.name](table)


def _sqlite_in(data_dir: Path) -> sa.URL:
    file = make_data_dir(data_dir).resolve() / "antiphon.db"
    return sa.URL.create("sqlite", database=os.fspath(file))


def _open_postgresql(address: sa.URL) -> AsyncEngine:
    address = address.set(
        drivername="postgresql+psycopg", query={**NOTICING_OUTAGES, **address.query}
    )
    return create_async_engine(address, hide_parameters=True, pool_pre_ping=True)


def _open_sqlite(address: sa.URL, *, stays_open: bool) -> AsyncEngine:
    if address.database in (None, "", ":memory:"):
        raise ConfigError("The database URL must name a file: sqlite:///antiphon.db.")
    # One writer at a time, and its thread would keep a script from exiting.
    pool: dict[str, Any] = (
        {"pool_size": 1, "max_overflow": 0} if stays_open else {"poolclass": sa.NullPool}
    )
    address = address.set(drivername="sqlite+aiosqlite")
    engine = create_async_engine(address, hide_parameters=True, **pool)
    sa.event.listen(engine.sync_engine, "connect", _prepare_sqlite)
    sa.event.listen(engine.sync_engine, "begin", _lock_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `_lock_sqlite` begins transactions instead of the driver
    connection.cursor().execute("PRAGMA busy_timeout = 10000")
    connection.cursor().execute("PRAGMA secure_delete = ON")


def _lock_sqlite(connection: sa.Connection) -> None:
    # A transaction that reads first cannot wait for the write lock later; it would just fail.
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _upgrade(connection: sa.Connection, scripts: Path, version_table: str) -> None:
    directory = ScriptDirectory(scripts)

    def steps(revision: Any, _: Any) -> Any:
        return directory._upgrade_revs("head", revision)

    options = {"fn": steps, "script": directory, "version_table": version_table}
    context = MigrationContext.configure(connection, opts=options)
    try:  # with an `op` of its own: the global one breaks when two databases migrate at once
        context.run_migrations(op=Operations(context))
    except CommandError as error:
        raise StorageError("The database was written by a newer Antiphon. Upgrade.") from error
