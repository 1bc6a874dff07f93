"""`antiphon serve`."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
import watchfiles

from .. import server
from ..banner import banner
from ..gateway import Gateway
from ..logs import set_up_logs
from ..network import listen
from ..settings import load_settings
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
    errors_in_one_line,
    flag,
    flags_of,
)
from .terminal import note

WATCHED = (".py", ".yaml", ".yml", ".env")


def serve(
    context: typer.Context,
    app: App = None,
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    stt: Stt = None,
    tts: Tts = None,
    vad: Annotated[str | None, flag("vad", "The speech detector: silero or webrtc.")] = None,
    stt_base_url: Annotated[str | None, flag("stt_base_url", "A hosted one's server.")] = None,
    tts_base_url: Annotated[str | None, flag("tts_base_url", "A hosted one's server.")] = None,
    engine: EngineName = None,
    upstream_url: Annotated[str | None, flag("upstream_url", "The bridge's WebSocket.")] = None,
    database_url: DatabaseUrl = None,
    reload: Annotated[bool, typer.Option("--reload", help="Restart after each edit.")] = False,
) -> None:
    """Serve agents. Each setting is also ANTIPHON_<NAME>, in the environment or in .env."""
    if not reload:
        _serve(app, flags_of(context))
        return
    folders = {Path.cwd(), *([app.resolve().parent] if app and app.exists() else [])}
    watchfiles.run_process(
        *folders,
        target=_serve_until_edited,
        args=(app, flags_of(context)),
        callback=lambda changes: note(f"{Path(min(changes)[1]).name} has changed. Restarting."),
        watch_filter=_is_source,
        ignore_permission_denied=True,
    )


def _serve(app: Path | None, flags: dict[str, Any]) -> None:
    with errors_in_one_line():
        settings = load_settings(**flags)
        listener = listen(settings.host, settings.port)  # before the models, to fail at once
        gateway = Gateway([*agents_in(app).values()], settings)

    def announce() -> None:
        typer.echo(banner(gateway, listener.getsockname()[1]))

    with suppress(KeyboardInterrupt):
        if not asyncio.run(server.serve(gateway, listener, announce)):
            raise typer.Exit(1)


def _serve_until_edited(app: Path | None, flags: dict[str, Any]) -> None:
    """In a process of its own, which reads the files and .env afresh."""
    set_up_logs()
    sys.dont_write_bytecode = True  # or a second edit within a second could go unnoticed
    try:
        _serve(app, flags)
    except typer.Exit:
        note("Waiting for an edit.")
    except KeyboardInterrupt:
        pass


def _is_source(change: watchfiles.Change, path: str) -> bool:
    return path.endswith(WATCHED) and watchfiles.DefaultFilter()(change, path)
