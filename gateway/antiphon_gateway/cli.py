"""The `antiphon` command."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from antiphon_agents import AntiphonError

from . import server
from .app_file import load_agents
from .assistant import assistant
from .banner import banner
from .gateway import Gateway
from .settings import Settings, load_settings

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@cli.callback()
def main() -> None:
    """A self-hosted voice agent gateway."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    for package in ("antiphon_agents", "antiphon_pipeline", "antiphon_gateway"):
        logging.getLogger(package).setLevel(logging.INFO)


def _flag(name: str, description: str) -> Any:
    default = Settings.model_fields[name].default
    return typer.Option(help=description, show_default=default is not None and str(default))


@cli.command()
def serve(
    context: typer.Context,
    app: Annotated[
        Path | None, typer.Argument(help="An antiphon.yaml, or a Python file that defines agents.")
    ] = None,
    host: Annotated[str | None, _flag("host", "The address to listen on.")] = None,
    port: Annotated[int | None, _flag("port", "The port to listen on.")] = None,
    data_dir: Annotated[Path | None, _flag("data_dir", "For the key and the database.")] = None,
    llm: Annotated[str | None, _flag("llm", "The language model, as provider:model.")] = None,
    llm_base_url: Annotated[str | None, _flag("llm_base_url", "For compatible:MODEL.")] = None,
    stt: Annotated[str | None, _flag("stt", "The transcriber.")] = None,
    tts: Annotated[str | None, _flag("tts", "The voice.")] = None,
    vad: Annotated[str | None, _flag("vad", "The speech detector: silero or webrtc.")] = None,
    engine: Annotated[str | None, _flag("engine", "What answers calls.")] = None,
    database_url: Annotated[str | None, _flag("database_url", "In place of SQLite.")] = None,
) -> None:
    """Serve agents. Each flag is also ANTIPHON_<NAME>, in the environment or in .env."""
    try:
        settings = load_settings(**{k: v for k, v in context.params.items() if k != "app"})
        listener = server.listen(settings.host, settings.port)
        gateway = Gateway(load_agents(app) if app else [assistant], settings)
    except AntiphonError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None

    def announce() -> None:
        typer.echo(banner(gateway, listener.getsockname()[1]))

    with suppress(KeyboardInterrupt):
        if not asyncio.run(server.serve(gateway, listener, announce)):
            raise typer.Exit(1)
