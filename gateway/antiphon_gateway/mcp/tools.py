"""Its four tools, the same on stdio and over HTTP."""

import itertools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from antiphon_agents import Agent, AntiphonError
from antiphon_agents.consulting.consultation import Result
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.writing import in_writing, progress_line
from antiphon_agents.errors import suggest
from antiphon_agents.knowledge.export import Format, describe, export
from antiphon_agents.knowledge.records import OPERATOR, Verdict
from antiphon_agents.research.angles import Depth
from antiphon_agents.runtime import Runtime
from antiphon_agents.symposium.phase_runner import Notify
from antiphon_agents.symposium.records import Progress

Consult = Callable[[Inquiry, Notify], Awaitable[tuple[Result, str | None]]]
"""Gives the result, and the id of the entry that holds it."""

READS = ToolAnnotations(read_only_hint=True)
Name = Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f]*$")]


def create_server(agents: Mapping[str, Agent], runtime: Runtime, consult: Consult) -> MCPServer:
    """The first agent is the default."""
    server = MCPServer("antiphon", log_level=None, subscriptions=False)

    @contextmanager
    def serving(name: str | None) -> Iterator[Agent]:
        if name and name not in agents:
            raise ToolError(f"There is no agent {name[:80]!r}. {suggest(name, agents)}")
        runtime.activate()
        try:
            yield agents[name or next(iter(agents))]
        except AntiphonError as error:
            raise ToolError(str(error)) from None

    @server.tool(structured_output=False)
    async def symposium(
        context: Context,
        issue: str,
        depth: Depth | None = None,
        panel: bool = False,
        fresh: bool = False,
        agent: str | None = None,
    ) -> str:
        """Research an issue in documents, other code and this project, and get a plan with sources.

        What was learned before is recalled at once, unless `fresh` is set. `depth` is auto by
        default. With `panel`, several models reason about the issue instead.
        """
        steps = itertools.count(1)

        async def notify(progress: Progress) -> None:
            await context.report_progress(next(steps), message=progress_line(progress).strip())

        with serving(agent) as chosen:
            inquiry = Inquiry(
                chosen, "symposium" if panel else "research", issue, depth=depth, fresh=fresh
            )
            return in_writing(*await consult(inquiry, notify))

    @server.tool(annotations=READS)
    async def symposium_knowledge(
        query: Annotated[str | None, Field(max_length=1000)] = None,
        library: Name | None = None,
        limit: Annotated[int, Field(ge=1, le=100)] = 20,
        agent: str | None = None,
    ) -> dict[str, Any]:
        """Browse what has been learned, newest first, or search it by `query`, library or topic."""
        with serving(agent) as chosen:
            entries, filters = (
                await (await runtime.knowledge()).current_entries(chosen.name),
                {"topic": library, "status": "active"},
            )
            if query:
                found = await entries.search(chosen.name, query, limit, **filters)
            else:
                found = await entries.page(limit, None, agent=chosen.name, **filters)
            return {"entries": [*map(describe, found)]}

    @server.tool(annotations=READS, structured_output=False)
    async def symposium_export(
        format: Format = "jsonl", library: Name | None = None, agent: str | None = None
    ) -> str:
        """Export what has been learned. `training` gives DPO rows."""
        with serving(agent) as chosen:
            entries = await (await runtime.knowledge()).current_entries(chosen.name)
            return "".join([part async for part in export(entries, format, chosen.name, library)])

    @server.tool()
    async def symposium_feedback(
        entry_id: str, verdict: Verdict, caller: Name = OPERATOR
    ) -> dict[str, Any]:
        """Say whether an entry proved right. A named `caller`'s verdict only flags the entry."""
        with serving(None):
            entries = (await runtime.knowledge()).entries
            if await entries.find(entry_id):
                await entries.rate(entry_id, verdict, caller)
            if not (entry := await entries.find(entry_id)):
                raise ToolError(f"There is no entry {entry_id[:80]!r}.")
            return describe(entry)

    return server
