"""`antiphon knowledge`: an agent's documents and entries. A running gateway sees each change."""

from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from antiphon_agents import InputError
from antiphon_agents.knowledge.export import Format, export
from antiphon_agents.knowledge.files import existing_root, root_of
from antiphon_agents.knowledge.records import Entry, Status, Verdict

from .options import (
    APP_HELP,
    DatabaseUrl,
    DataDir,
    agents_in,
    choose,
    errors_in_one_line,
    settings_of,
)
from .terminal import note, open_runtime, printable

if TYPE_CHECKING:
    from antiphon_agents.knowledge.base import KnowledgeBase

knowledge = typer.Typer(no_args_is_help=True, help="An agent's documents, and what it has learned.")

App = Annotated[Path | None, typer.Option(help=f"{APP_HELP} Its first agent is meant.")]
AgentName = Annotated[str | None, typer.Option(help="Whose, if not the built-in assistant's.")]
Topic = Annotated[str | None, typer.Option(help="Only this topic or library.")]
Places = Annotated[list[str], typer.Argument(help="Files, folders and URLs.")]


@knowledge.command()
def add(
    context: typer.Context,
    places: Places,
    app: App = None,
    agent: AgentName = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Index documents, or take in what has changed since."""

    async def work(base: "KnowledgeBase", name: str) -> None:
        counts = Counter[str]()
        for root in [existing_root(place) for place in places]:
            async for change in base.library.update(name, root):
                counts[change.outcome] += 1
                if change.outcome != "unchanged":
                    line = f"[{change.number}/{change.total}] {change.outcome} {change.location}"
                    note(f"{line}: {change.reason}." if change.reason else line)
        if not counts.keys() - {"skipped"}:
            raise InputError(
                "No document could be read. It takes Markdown, text, HTML, PDF and Word."
            )
        typer.echo(f"For {name}: {', '.join(f'{n} {outcome}' for outcome, n in counts.items())}.")

    _run(context, work)


@knowledge.command()
def remove(
    context: typer.Context,
    places: Places,
    app: App = None,
    agent: AgentName = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Take documents out of the index, and retire what was learned from them."""

    async def work(base: "KnowledgeBase", name: str) -> None:
        for place in places:
            if not (gone := await base.library.remove(name, root_of(place))):
                raise InputError(f"{name} has no document at {place}.")
            typer.echo(printable("\n".join(f"removed {location}" for location in gone)))

    _run(context, work)


@knowledge.command()
def search(
    context: typer.Context,
    query: str,
    app: App = None,
    agent: AgentName = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Show the entries and the passages that bear on a question."""

    async def work(base: "KnowledgeBase", name: str) -> None:
        entries = await base.current_entries(name)
        found = [*map(_summary, await entries.search(name, query, 5))]
        found += [f"{p.label}\n{p.text}\n" for p in await base.library.search(name, query, 3)]
        typer.echo(printable("\n".join(found)) or "Nothing was found.")

    _run(context, work)


@knowledge.command("list")
def list_entries(
    context: typer.Context,
    status: Status | None = None,
    topic: Topic = None,
    flagged: Annotated[bool, typer.Option("--flagged", help="Only what callers dispute.")] = False,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    app: App = None,
    agent: AgentName = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Show the newest entries."""

    async def work(base: "KnowledgeBase", name: str) -> None:
        entries = await base.current_entries(name)
        found = await entries.page(limit, agent=name, status=status, topic=topic, flagged=flagged)
        typer.echo(printable("\n".join(map(_summary, found))) or f"{name} has no such entries.")

    _run(context, work)


@knowledge.command("export")
def export_entries(
    context: typer.Context,
    format: Format = "jsonl",
    topic: Topic = None,
    app: App = None,
    agent: AgentName = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Write the active entries to standard output."""

    async def work(base: "KnowledgeBase", name: str) -> None:
        async for text in export(await base.current_entries(name), format, name, topic):
            typer.echo(printable(text).encode(), nl=False)

    _run(context, work)


@knowledge.command()
def approve(
    context: typer.Context, entry: str, data_dir: DataDir = None, database_url: DatabaseUrl = None
) -> None:
    """Let a pending entry be recalled."""
    _change(context, entry, lambda base, found: base.entries.approve(found))


@knowledge.command()
def retire(
    context: typer.Context, entry: str, data_dir: DataDir = None, database_url: DatabaseUrl = None
) -> None:
    """Stop an entry from being recalled."""
    _change(context, entry, lambda base, found: base.entries.retire(found.id))


@knowledge.command()
def feedback(
    context: typer.Context,
    entry: str,
    verdict: Verdict,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Say whether an entry is right."""
    _change(context, entry, lambda base, found: base.entries.rate(found.id, verdict))


def _run(context: typer.Context, work: Callable[["KnowledgeBase", str], Awaitable[None]]) -> None:
    app, name = context.params.get("app"), context.params.get("agent")
    with errors_in_one_line():
        settings = settings_of(context)
        name = name if name and not app else choose(agents_in(app and Path(app)), name).name
        with open_runtime(settings, ()) as (portal, runtime):
            portal.call(work, portal.call(runtime.knowledge), name)


def _change(
    context: typer.Context,
    entry_id: str,
    change: Callable[["KnowledgeBase", Entry], Awaitable[None]],
) -> None:
    async def work(base: "KnowledgeBase", _: str) -> None:
        if not (found := await base.entries.find(entry_id)):
            raise InputError(f"There is no entry {entry_id!r}.")
        await change(base, found)
        typer.echo(printable(_summary(await base.entries.find(entry_id) or found)))

    _run(context, work)


def _summary(entry: Entry) -> str:
    about = f"{entry.status}, {entry.basis}, confidence {entry.confidence:.2f}, {entry.uses} uses"
    lines = [
        f"{entry.id} [{entry.topic}] {about}",
        entry.question,
        entry.spoken,
        entry.retired_because,
        entry.thread_id and f"Asked in the thread {entry.thread_id}, and deleted with it.",
        f"Flagged. Callers who object: {entry.objections}." if entry.objections else None,
    ]
    return "\n  ".join(filter(None, lines)) + "\n"
