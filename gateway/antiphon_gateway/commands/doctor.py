"""`antiphon doctor`: what would keep a gateway from working, and what to do about it."""

import asyncio

import typer

from antiphon_agents import AntiphonError

from ..gateway import Gateway
from .checks import Check, checks_of
from .options import (
    App,
    DatabaseUrl,
    DataDir,
    EngineName,
    Host,
    Llm,
    LlmBaseUrl,
    Port,
    Stt,
    Tts,
    agents_in,
    settings_of,
)
from .terminal import printable


def doctor(
    context: typer.Context,
    app: App = None,
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    stt: Stt = None,
    tts: Tts = None,
    engine: EngineName = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Check keys, models, the database and ports. It downloads the models that are missing."""
    subject = "Settings"
    try:
        settings, subject = settings_of(context), "Agents"
        agents, subject = agents_in(app), "Settings"
        gateway = Gateway([*agents.values()], settings)
    except AntiphonError as error:
        _report(subject, str(error), is_fine=False)
        problems = 1
    else:
        _report("Agents", f"{', '.join(agents)} ({app or 'built in'})", is_fine=True)
        problems = asyncio.run(_examine(gateway))
    typer.echo(f"\n{problems} to fix." if problems else "\nAll is well.")
    raise typer.Exit(1 if problems else 0)


async def _examine(gateway: Gateway) -> int:
    gateway.runtime.activate()
    try:
        return sum([not await _passes(subject, check) for subject, check in checks_of(gateway)])
    finally:
        await gateway.stop()


async def _passes(subject: str, check: Check) -> bool:
    try:
        return _report(subject, await check(), is_fine=True)
    except AntiphonError as error:
        return _report(subject, str(error), is_fine=False)


def _report(subject: str, finding: str, *, is_fine: bool) -> bool:
    mark = typer.style("ok  ", fg="green") if is_fine else typer.style("FAIL", fg="red")
    typer.echo(f"{mark} {subject:<10} {printable(finding)}")
    return is_fine
