"""`antiphon chat`: an agent in the terminal, with no server."""

import sys
from contextlib import suppress

import typer
from anyio.from_thread import BlockingPortal

from antiphon_agents import Agent, Event, Failure, Image, Reply, TextDelta, ToolCall, ToolResult
from antiphon_agents.consulting.preparing import open_documents
from antiphon_agents.messages import new_id
from antiphon_agents.runtime import Runtime
from antiphon_agents.tools.handoff import reachable

from ..settings import Settings
from .terminal import note, open_runtime, printable


def chat(agent: Agent, thread_id: str | None, settings: Settings) -> bool:
    """False if the last message got no answer."""
    with open_runtime(settings, reachable(agent)) as (portal, runtime):
        return _Chat(agent, thread_id or new_id("thread"), runtime).converse(portal)


class _Chat:
    def __init__(self, agent: Agent, thread_id: str, runtime: Runtime) -> None:
        self._agent, self._thread_id, self._runtime = agent, thread_id, runtime
        self._is_mid_line = False

    def converse(self, portal: BlockingPortal) -> bool:
        with suppress(ImportError):
            import readline  # noqa: F401 (it gives input() editing and history)
        model, was_answered = self._runtime.model(self._agent.model), True
        portal.call(self._runtime.load, model)
        portal.call(open_documents, reachable(self._agent))
        self._note(f"{self._agent.name}, on {model.name}. Ctrl-D leaves.")
        self._note(f"To continue later: --thread {self._thread_id}")
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                if message := input("> " if sys.stdin.isatty() else "").strip():
                    answering = portal.start_task_soon(self._answer, message)
                    try:
                        was_answered = answering.result()
                    except KeyboardInterrupt:
                        answering.cancel()
                        self._note("(stopped)")
        return was_answered

    async def _answer(self, message: str) -> bool:
        async for event in self._agent.stream(message, thread=self._thread_id):
            self._show(event)
        return isinstance(event, Reply)

    def _show(self, event: Event) -> None:
        match event:
            case TextDelta(text) if text:
                typer.echo(printable(text), nl=False)
                self._is_mid_line = True
            case ToolCall(name=name, arguments=arguments):
                self._note(f"{name}({arguments})")
            case ToolResult(output=output):
                self._note(f"  {output[:200]}")
            case Image():
                self._note("(an image, which is in the thread)")
            case Failure(error):
                self._note(f"Error: {error}")
            case Reply():
                self._end_line()

    def _note(self, text: str) -> None:
        self._end_line()
        note(text)

    def _end_line(self) -> None:
        if self._is_mid_line:
            typer.echo()
        self._is_mid_line = False
