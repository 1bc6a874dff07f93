"""The `antiphon` command."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from antiphon_agents import Agent, AntiphonError, ConfigError, Symposium, load_agents
from antiphon_agents.errors import suggest
from antiphon_agents.symposium.symposium import as_consulted_by

from . import server
from .assistant import assistant
from .banner import banner
from .commands import chat as chatting
from .commands import consult as consulting
from .commands import evaluate as evaluating
from .commands.questions import read_questions
from .commands.terminal import open_runtime
from .gateway import Gateway
from .network import listen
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


App = Annotated[
    Path | None, typer.Argument(help="An antiphon.yaml, or a Python file that defines agents.")
]
DataDir = Annotated[Path | None, _flag("data_dir", "For the key and the database.")]
Llm = Annotated[str | None, _flag("llm", "The language model, as provider:model.")]
LlmBaseUrl = Annotated[str | None, _flag("llm_base_url", "The address of that model's server.")]
DatabaseUrl = Annotated[str | None, _flag("database_url", "In place of SQLite.")]
AgentName = Annotated[str | None, typer.Option(help="Which one, if not the first.")]
SymposiumFile = Annotated[Path | None, typer.Option(help="Its YAML, in place of the agent's.")]


@cli.command()
def serve(
    context: typer.Context,
    app: App = None,
    host: Annotated[str | None, _flag("host", "The address to listen on.")] = None,
    port: Annotated[int | None, _flag("port", "The port to listen on.")] = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    stt: Annotated[str | None, _flag("stt", "The transcriber. Whisper base by default.")] = None,
    tts: Annotated[str | None, _flag("tts", "The voice.")] = None,
    vad: Annotated[str | None, _flag("vad", "The speech detector: silero or webrtc.")] = None,
    stt_base_url: Annotated[str | None, _flag("stt_base_url", "A hosted one's server.")] = None,
    tts_base_url: Annotated[str | None, _flag("tts_base_url", "A hosted one's server.")] = None,
    engine: Annotated[str | None, _flag("engine", "What answers: cascade or bridge.")] = None,
    upstream_url: Annotated[str | None, _flag("upstream_url", "The bridge's WebSocket.")] = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Serve agents. Each flag is also ANTIPHON_<NAME>, in the environment or in .env."""
    with _errors_in_one_line():
        settings = _settings(context)
        listener = listen(settings.host, settings.port)  # before the models, to fail at once
        gateway = Gateway([*_agents(app).values()], settings)

    def announce() -> None:
        typer.echo(banner(gateway, listener.getsockname()[1]))

    with suppress(KeyboardInterrupt):
        if not asyncio.run(server.serve(gateway, listener, announce)):
            raise typer.Exit(1)


@cli.command()
def chat(
    context: typer.Context,
    app: App = None,
    agent: AgentName = None,
    thread: Annotated[str | None, typer.Option(help="The id of a thread to continue.")] = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Talk to an agent in the terminal. Its threads are the ones that `serve` uses."""
    with _errors_in_one_line():
        settings = _settings(context)
        if not chatting.chat(_choose(_agents(app), agent), thread, settings):
            raise typer.Exit(1)


@cli.command()
def consult(
    context: typer.Context,
    question: str,
    app: App = None,
    agent: AgentName = None,
    symposium: SymposiumFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole result.")] = False,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
) -> None:
    """Put a question to a symposium, and watch its phases."""
    with _errors_in_one_line():
        settings, agents = _settings(context), _agents(app)
        panel = _panel(agents, agent, symposium)
        with open_runtime(settings, agents.values()) as (portal, _):
            portal.call(consulting.consult, panel, question, as_json)


@cli.command("eval")
def evaluate(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSON Lines, with `question` and `answer`.")],
    app: App = None,
    agent: AgentName = None,
    symposium: SymposiumFile = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
) -> None:
    """Score one model alone, a majority vote and the symposium."""
    with _errors_in_one_line():
        settings, agents, questions = _settings(context), _agents(app), read_questions(file)
        panel = _panel(agents, agent, symposium)
        with open_runtime(settings, agents.values()) as (portal, _):
            portal.call(evaluating.evaluate, panel, questions)


def _settings(context: typer.Context) -> Settings:
    return load_settings(**{k: v for k, v in context.params.items() if k in Settings.model_fields})


def _agents(app: Path | None) -> dict[str, Agent]:
    return load_agents(app) if app else {assistant.name: assistant}


def _choose(agents: dict[str, Agent], name: str | None) -> Agent:
    if name and name not in agents:
        raise ConfigError(f"There is no agent {name!r}. {suggest(name, agents)}")
    return agents[name or next(iter(agents))]


def _panel(agents: dict[str, Agent], name: str | None, file: Path | None) -> Symposium:
    if file:
        return Symposium.from_yaml(file, agents=agents.values())
    name = name or next((agent.name for agent in agents.values() if agent.symposium), None)
    return as_consulted_by(_choose(agents, name), in_call=False)


@contextmanager
def _errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except AntiphonError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
