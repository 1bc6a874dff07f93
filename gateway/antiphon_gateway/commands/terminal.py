"""What the commands share: a runtime, and safe output."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer
from anyio.from_thread import BlockingPortal, start_blocking_portal

from antiphon_agents import Agent
from antiphon_agents.runtime import Runtime
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.sql import SqlStore

from ..settings import Settings


@contextmanager
def open_runtime(
    settings: Settings, agents: Iterable[Agent]
) -> Iterator[tuple[BlockingPortal, Runtime]]:
    """The loop has a thread of its own, so work goes on while the user types."""
    databases: list[Database] = []

    def open_store() -> SqlStore:
        databases.append(Database(settings.database_url, settings.data_dir))
        return SqlStore(databases[0])

    runtime = Runtime(open_store, settings.llm, settings.llm_base_url, settings.upstream_url)
    runtime.activate()  # the portal's tasks inherit it
    with start_blocking_portal() as portal:
        try:
            yield portal, runtime
        finally:
            portal.call(runtime.close, agents)
            for database in databases:
                portal.call(database.close)


def note(text: str) -> None:
    typer.secho(printable(text), dim=True, err=True)


def printable(text: str) -> str:
    """A model's or a tool's text may not command the terminal."""
    return "".join(c for c in text if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f"))
