"""`antiphon serve` and `antiphon worker`."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
import watchfiles
from uvicorn.loops.auto import auto_loop_factory

from antiphon_agents import ConfigError

from .. import server
from ..banner import announce_ready
from ..gateway import Gateway
from ..monitoring.logs import set_up_logs
from ..monitoring.spans import exporting_spans
from ..network import listen
from ..settings import Settings, load_settings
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


def worker(
    context: typer.Context,
    app: App = None,
    host: Host = None,
    port: Annotated[
        int | None, typer.Option(help="For probes and metrics. A free one by default.")
    ] = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Run consultations for the gateways on the same database, and take no calls."""
    with errors_in_one_line():
        settings = load_settings(**flags_of(context), run_consultations=True)
        settings.port = settings.port if "port" in settings.model_fields_set else 0
        _run(app, settings, is_worker=True)


def _serve(app: Path | None, flags: dict[str, Any]) -> None:
    with errors_in_one_line():
        _run(app, load_settings(**flags), is_worker=False)


def _run(app: Path | None, settings: Settings, *, is_worker: bool) -> None:
    set_up_logs(settings)
    listener = listen(settings.host, settings.port)  # before the models, to fail at once
    gateway = Gateway([*agents_in(app).values()], settings, is_worker=is_worker)
    if is_worker and not any(agent.consults for agent in gateway.engines.all_agents):
        raise ConfigError("No agent has a symposium or research, so a worker has nothing to do.")

    def announce() -> None:
        announce_ready(gateway, listener.getsockname()[1])

    runner = asyncio.Runner(loop_factory=auto_loop_factory())  # uvloop, where it is installed
    with suppress(KeyboardInterrupt), exporting_spans(), runner:
        if not runner.run(server.serve(gateway, listener, announce)):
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
