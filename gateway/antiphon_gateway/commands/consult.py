"""`antiphon consult`: one question to a symposium or to research, phase by phase."""

import typer
from pydantic import TypeAdapter

from antiphon_agents.consulting.consultation import Result
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.preparing import load_consultants
from antiphon_agents.consulting.writing import in_writing, progress_line
from antiphon_agents.knowledge.records import Recalled
from antiphon_agents.symposium.records import Progress

from .terminal import note, printable


async def consult(inquiry: Inquiry, as_json: bool) -> None:
    await load_consultants(inquiry.agent)
    result, entry_id = await inquiry.answer(_show)
    if not isinstance(result, Recalled):
        note(f"{result.timings['total']:.1f} s, {result.usage.tokens:,} tokens\n")
    if as_json:
        typer.echo(TypeAdapter(Result).dump_json(result, indent=2))
    else:
        typer.echo(printable(in_writing(result, entry_id)))


async def _show(progress: Progress) -> None:
    note(progress_line(progress))
