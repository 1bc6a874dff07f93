"""The `antiphon` command."""

from pathlib import Path
from typing import Annotated

import typer

from antiphon_agents import Agent, Symposium
from antiphon_agents.consulting.consultation import Kind
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.research.angles import Depth

from .commands import chat as chatting
from .commands import consult as consulting
from .commands import evaluate as evaluating
from .commands.doctor import doctor
from .commands.init import init
from .commands.keys import keys
from .commands.knowledge import knowledge
from .commands.options import (
    AgentName,
    App,
    DatabaseUrl,
    DataDir,
    Llm,
    LlmBaseUrl,
    agents_in,
    choose,
    errors_in_one_line,
    settings_of,
)
from .commands.questions import read_questions
from .commands.rehearse import rehearse
from .commands.serve import serve, worker
from .commands.talk import talk
from .commands.terminal import open_runtime
from .monitoring.logs import set_up_logs

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (init, serve, worker, doctor, talk):
    cli.command()(command)
cli.command("test")(rehearse)
cli.add_typer(knowledge, name="knowledge")
cli.add_typer(keys, name="keys")


@cli.callback()
def main() -> None:
    """A self-hosted voice agent gateway."""
    set_up_logs()


ResearchDepth = Annotated[Depth | None, typer.Option(help="How many angles research takes.")]
SymposiumFile = Annotated[Path | None, typer.Option(help="Its YAML, in place of the agent's.")]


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
    with errors_in_one_line():
        settings = settings_of(context)
        if not chatting.chat(choose(agents_in(app), agent), thread, settings):
            raise typer.Exit(1)


@cli.command()
def consult(
    context: typer.Context,
    question: str,
    app: App = None,
    agent: AgentName = None,
    symposium: SymposiumFile = None,
    research: Annotated[bool, typer.Option("--research", help="In place of the panel.")] = False,
    depth: ResearchDepth = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not recall an answer.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole result.")] = False,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Put a question to a symposium or to research, and watch its phases."""
    with errors_in_one_line():
        settings, agents = settings_of(context), agents_in(app)
        chosen, kind = _consultant(agents, agent, symposium, wants_research=research or bool(depth))
        inquiry = Inquiry(chosen, kind, question, depth=depth, fresh=fresh)
        with open_runtime(settings, agents.values()) as (portal, _):
            portal.call(consulting.consult, inquiry, as_json)


@cli.command("eval")
def evaluate(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSON Lines, with `question` and `answer`.")],
    app: App = None,
    agent: AgentName = None,
    symposium: SymposiumFile = None,
    research: Annotated[bool, typer.Option("--research", help="In place of the panel.")] = False,
    depth: ResearchDepth = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Score one model alone against a majority vote and the symposium, or against research."""
    with errors_in_one_line():
        settings, agents, questions = settings_of(context), agents_in(app), read_questions(file)
        chosen, kind = _consultant(agents, agent, symposium, wants_research=research or bool(depth))
        with open_runtime(settings, agents.values()) as (portal, _):
            portal.call(evaluating.evaluate, Inquiry(chosen, kind, "?", depth=depth), questions)


@cli.command()
def mcp(
    context: typer.Context,
    app: App = None,
    agent: AgentName = None,
    data_dir: DataDir = None,
    llm: Llm = None,
    llm_base_url: LlmBaseUrl = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Serve research and knowledge to a coding assistant, on stdio. The project is this folder."""
    from .mcp.stdio import serve_stdio

    with errors_in_one_line():
        settings, agents = settings_of(context), agents_in(app)
        first = choose(agents, agent)
        with open_runtime(settings, agents.values()) as (portal, runtime):
            portal.call(serve_stdio, {first.name: first} | agents, runtime)


def _consultant(
    agents: dict[str, Agent], name: str | None, file: Path | None, *, wants_research: bool
) -> tuple[Agent, Kind]:
    if file:  # which is on trial, so no agent learns from it
        panel = Symposium.from_yaml(file, agents=agents.values())
        return Agent(f"file:{panel.name}", symposium=panel, learn=False), "symposium"
    able = (a.name for a in agents.values() if (a.research if wants_research else a.consults))
    chosen = choose(agents, name or next(able, None))
    return chosen, "research" if wants_research or chosen.consults == ["research"] else "symposium"
