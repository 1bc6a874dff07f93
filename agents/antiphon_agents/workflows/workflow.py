"""A workflow's definition, and the ways to run it."""

import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ..calling import contained
from ..errors import ConfigError, suggest
from ..memory.window import ContextHandler, SlidingWindow
from ..models.base import Model
from ..options import checked
from ..tools.function import Tool, ToolContext, tool_name
from ..tools.toolbox import Toolbox
from .records import Step, StepResult, WorkflowEvent
from .run import WorkflowRun

logger = logging.getLogger(__name__)

Listener = Callable[[WorkflowEvent], object]


@checked
@dataclass(eq=False)
class Workflow:
    """docs/workflows.md describes each argument."""

    id: str
    steps: Sequence[Step]
    _: KW_ONLY
    name: str = ""
    description: str = ""
    system_prompt: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)
    tools: Iterable[Any] = ()
    model: str | Model | None = None
    models: Mapping[str, str | Model] = field(default_factory=dict)
    fallback_model: str | Model | None = None
    memory: ContextHandler = field(default_factory=SlidingWindow)
    timeout: float = 120
    max_iterations: int = 50

    def __post_init__(self) -> None:
        self.name = self.name or self.id
        self.toolbox = Toolbox(self.tools)
        self._listeners: list[Listener] = []
        ids = [step.id for step in self.steps]
        if not ids or len(set(ids)) < len(ids):
            raise ConfigError(f"Give the workflow {self.id} steps, each with an id of its own.")
        for step in self.steps:
            if step.attempts < 1:
                raise ConfigError(f"The step {step.id} needs at least 1 attempt.")
            if self.models and step.kind not in (None, *self.models):
                fix = suggest(str(step.kind), self.models)
                raise ConfigError(f"No model is named for the kind {step.kind!r}. {fix}")
            if not self.toolbox.servers:  # whose tools are known only once they connect
                self.tools_of(step)

    async def run(self, input: str = "", **context: Any) -> list[StepResult]:
        """A result for each iteration; the last one holds the answer. Raises WorkflowError."""
        return [result async for result in self.stream(input, **context)]

    def stream(self, input: str = "", **context: Any) -> AsyncGenerator[StepResult]:
        return WorkflowRun(self, input, context).results()

    def subscribe(self, listener: Listener) -> Listener:
        self._listeners.append(listener)
        return listener

    def unsubscribe(self, listener: Listener) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    def as_tool(self) -> Tool:
        async def start(input: str, context: ToolContext) -> str:
            """
            Args:
                input: The request, with every detail that is needed for it.
            """
            run = WorkflowRun(self, input, {}, context.thread.state)
            return [result async for result in run.results()][-1].content

        return Tool(
            start,
            name=tool_name(self.id),
            description=self.description or self.name,
            side_effects=self.toolbox.may_act,
            timeout=self.timeout + 1,
        )

    def tools_of(self, step: Step) -> list[Tool]:
        names = self.toolbox if step.tools is None else step.tools
        for name in names:
            if name not in self.toolbox:
                fix = suggest(name, self.toolbox)
                raise ConfigError(f"The step {step.id} allows {name!r}, which is no tool. {fix}")
        return [self.toolbox[name] for name in names]

    def notify(self, event: WorkflowEvent) -> None:
        for listener in list(self._listeners):
            try:
                with contained():
                    listener(event)
            except Exception:
                logger.exception("A listener of the workflow %s failed", self.id)
