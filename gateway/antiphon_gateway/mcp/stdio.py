"""`antiphon mcp`. It has no queue, so that it can share a running gateway's database."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from antiphon_agents import Agent
from antiphon_agents.consulting.consultation import Result
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.runtime import Runtime
from antiphon_agents.symposium.phase_runner import Notify

from .tools import create_server


async def serve_stdio(agents: Mapping[str, Agent], runtime: Runtime) -> None:
    await create_server(agents, runtime, _consult).run_stdio_async()


async def _consult(inquiry: Inquiry, notify: Notify) -> tuple[Result, str | None]:
    return await replace(inquiry, project=Path.cwd()).answer(notify)
