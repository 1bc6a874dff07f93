"""`antiphon consult`: one question to a symposium, with its phases as they happen."""

import textwrap

import typer
from pydantic import TypeAdapter

from antiphon_agents import Symposium, SymposiumResult
from antiphon_agents.symposium.records import Progress
from antiphon_agents.symposium.stances import conclusion
from antiphon_agents.symposium.symposium import load_models, read_task

from .terminal import note, printable

HEADINGS = {
    "answer": "Each member answers alone",
    "review": "Each reviews all of the write-ups",
    "revise": "Each revises its own",
    "report": "The organizer reports",
}


async def consult(symposium: Symposium, question: str, as_json: bool) -> None:
    task = read_task(question)
    await load_models(symposium)
    result = await symposium.ainvoke(task, on_progress=_show)
    note(f"{result.timings['total']:.1f} s, {result.usage.tokens:,} tokens\n")
    if as_json:
        typer.echo(TypeAdapter(SymposiumResult).dump_json(result, indent=2))
        return
    caveats = ["The members did not all agree."] * result.disagreed
    caveats += [f"This is partial. {result.shortfall}"] * result.partial
    typer.echo(printable("\n\n".join([result.final, *caveats])))


def _show(progress: Progress) -> None:
    if not (part := progress.contribution):
        note(HEADINGS[progress.phase] + (f", round {progress.round}" if progress.round > 1 else ""))
        return
    gists = {"review": part.text, "report": "done"}
    gist = part.error or gists.get(progress.phase) or conclusion(part.text)
    note(f"  {part.member}, {part.seconds:.1f} s: {textwrap.shorten(gist, 100)}")
