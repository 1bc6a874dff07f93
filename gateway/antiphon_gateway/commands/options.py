"""The arguments that several commands take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from antiphon_agents import Agent, AntiphonError, ConfigError, load_agents
from antiphon_agents.errors import suggest

from ..assistant import assistant
from ..monitoring.logs import set_up_logs
from ..settings import Settings, load_settings

APP_HELP = "An antiphon.yaml, or a Python file that defines agents."


def flag(name: str, description: str) -> Any:
    default = Settings.model_fields[name].default
    return typer.Option(help=description, show_default=default is not None and str(default))


App = Annotated[Path | None, typer.Argument(help=APP_HELP)]
DataDir = Annotated[Path | None, flag("data_dir", "For the key and the database.")]
Llm = Annotated[str | None, flag("llm", "The language model, as provider:model.")]
LlmBaseUrl = Annotated[str | None, flag("llm_base_url", "The address of that model's server.")]
DatabaseUrl = Annotated[str | None, flag("database_url", "In place of SQLite.")]
Stt = Annotated[str | None, flag("stt", "The transcriber. Whisper base by default.")]
Tts = Annotated[str | None, flag("tts", "The voice.")]
EngineName = Annotated[str | None, flag("engine", "What answers: cascade or bridge.")]
Host = Annotated[str | None, flag("host", "The address to listen on.")]
Port = Annotated[int | None, flag("port", "The port to listen on.")]
Url = Annotated[str | None, typer.Option(help="A running gateway, in place of APP.")]
AgentName = Annotated[str | None, typer.Option(help="Which one, if not the first.")]


def flags_of(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if name in Settings.model_fields}


def settings_of(context: typer.Context) -> Settings:
    set_up_logs(settings := load_settings(**flags_of(context)))
    return settings


def agents_in(app: Path | None) -> dict[str, Agent]:
    return load_agents(app) if app else {assistant.name: assistant}


def choose(agents: dict[str, Agent], name: str | None) -> Agent:
    if name and name not in agents:
        raise ConfigError(f"There is no agent {name!r}. {suggest(name, agents)}")
    return agents[name or next(iter(agents))]


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except AntiphonError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
