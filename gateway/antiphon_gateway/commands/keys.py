"""`antiphon keys`. Every running gateway on the database sees a change at once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import typer

from antiphon_agents.storage.database import Database

from ..keys import SCOPES, Keys
from ..setting_types import words
from .options import DatabaseUrl, DataDir, errors_in_one_line, settings_of
from .terminal import note

T = TypeVar("T")

keys = typer.Typer(no_args_is_help=True, help="Named API keys with scopes.")


@keys.command()
def create(
    context: typer.Context,
    name: str,
    scopes: Annotated[list[str], typer.Argument(help=f"Any of: {', '.join(SCOPES)}.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Make a key and print it, this once."""
    wanted = words(" ".join(scopes).lower())
    typer.echo(_run(context, lambda keys: keys.create(name.strip(), wanted)))
    note("Keep it now. It cannot be shown again.")


@keys.command("list")
def show(
    context: typer.Context, data_dir: DataDir = None, database_url: DatabaseUrl = None
) -> None:
    """Show each key's name, age and scopes."""
    if not (listed := _run(context, Keys.listing)):
        note("There are no named keys.")
    for key in listed:
        name = key.name.ljust(max(len(each.name) for each in listed))
        day = time.strftime("%Y-%m-%d", time.gmtime(key.created_at))
        typer.echo(f"{name}  {day}  {' '.join(key.scopes)}")


@keys.command()
def revoke(
    context: typer.Context, name: str, data_dir: DataDir = None, database_url: DatabaseUrl = None
) -> None:
    """End a key, and the client secrets that it minted."""
    _run(context, lambda keys: keys.revoke(name.strip()))
    typer.echo(f"Revoked {name.strip()}.")


def _run(context: typer.Context, work: Callable[[Keys], Awaitable[T]]) -> T:
    async def run() -> T:
        database = Database(settings.database_url, settings.data_dir)
        try:
            return await work(Keys(database))
        finally:
            await database.close()

    with errors_in_one_line():
        settings = settings_of(context)
        return asyncio.run(run())
