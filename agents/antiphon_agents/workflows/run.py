"""One run of a workflow."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..agent import Agent
from ..errors import AntiphonError
from ..events import Failure, Reply
from ..messages import Message, ToolCall, ToolResult, ToolUse, new_id
from ..models.base import TextDelta
from ..thread import Thread
from ..tools.confirmation import AWAITING
from ..tools.function import as_text
from .records import Step, StepResult, WorkflowError, WorkflowEvent

if TYPE_CHECKING:
    from .workflow import Workflow

TRY_AGAIN = "Carry on with that."
PLACEHOLDER = re.compile(r"\{([\w-]+)\}")


class WorkflowRun:
    def __init__(
        self,
        workflow: Workflow,
        given: str,
        context: Mapping[str, Any],
        state: dict[str, Any] | None = None,
    ) -> None:
        """With `state`, the steps' tools share that of the thread which started the run."""
        self._workflow, self._input = workflow, given
        self._keywords = context
        self._texts = {name: as_text(value) for name, value in context.items()} | {"input": given}
        """With the steps' results. All may be anyone's words, so they stay user text."""
        self._thread = Thread(new_id("run"))
        self._thread.state = {} if state is None else state
        self._results: list[StepResult] = []
        self._step_id: str | None = None
        self._began = 0.0

    async def results(self) -> AsyncGenerator[StepResult]:
        seconds = self._workflow.timeout
        self._began = asyncio.get_running_loop().time()
        self._emit("start")
        try:
            async with aclosing(self._steps()) as results:
                while True:
                    async with asyncio.timeout_at(self._began + seconds):
                        if not (result := await anext(results, None)):
                            break
                    yield result
        except (AntiphonError, TimeoutError) as cause:
            reason = f"It took over {seconds:g} s." if isinstance(cause, TimeoutError) else cause
            error = WorkflowError(f"{self._workflow.name} stopped at {self._step_id}: {reason}")
            error.results = tuple(self._results)
            self._emit("error", error=str(error))
            raise error from cause
        self._step_id = None
        self._emit("complete", result=self._results[-1])

    async def _steps(self) -> AsyncGenerator[StepResult]:
        await self._workflow.toolbox.connect()
        if self._keywords:
            self._thread.add(Message.of("user", f"Context: {as_text(self._keywords)}"))
        if self._input and "{input}" not in self._workflow.steps[0].prompt:
            self._thread.add(Message.of("user", self._input))
        for step in self._workflow.steps:
            self._step_id = step.id
            self._emit("step_start")
            for attempt in range(1, step.attempts + 1):
                async with aclosing(self._attempt(step, attempt)) as results:
                    async for result in results:
                        self._results.append(result)
                        yield result
                if not result.error:
                    break
            else:
                raise WorkflowError(result.error)
            self._texts[step.id] = result.content
            self._emit("step_complete", result=result)

    async def _attempt(self, step: Step, attempt: int) -> AsyncGenerator[StepResult]:
        """A later attempt sees what the tools have done, so it need not do that again."""
        calls: dict[str, ToolCall] = {}
        text, message = "", self._prompt(step) if attempt == 1 else TRY_AGAIN
        self._check_room(0)
        async with aclosing(self._agent(step).stream(message, thread=self._thread)) as events:
            async for event in events:
                about = {"iteration": len(self._results) + 1, "attempt": attempt}
                match event:
                    case TextDelta():
                        text += event.text
                    case ToolCall():
                        self._check_room(len(calls))  # the tool starts only after this event
                        calls[event.id] = event
                    case ToolResult(output=output) if output == AWAITING:
                        raise WorkflowError("A tool needs confirmation, and nobody can give it.")
                    case ToolResult(call_id, output, is_error):
                        use = ToolUse.of(calls.pop(call_id), event)
                        yield StepResult(step.id, text, use, output if is_error else None, about)
                        text = ""
                        if not calls:
                            self._check_room(0)
                    case Failure(error):
                        yield StepResult(step.id, text, error=str(error), metadata=about)
                    case Reply(usage=usage):
                        yield StepResult(step.id, text.strip(), metadata=about | asdict(usage))

    def _agent(self, step: Step) -> Agent:
        workflow = self._workflow
        fixed = {key: v for key, v in workflow.context.items() if key not in self._keywords}
        references = {name: f"(the user's <{name}>)" for name in self._texts}
        instructions = [
            _filled(workflow.system_prompt, fixed | references),
            f"Context: {as_text(fixed)}" if fixed else "",
            step.description,
        ]
        jobs = ["summary"] if step.kind else ["summary", "tools"]
        return Agent(
            f"{workflow.id}.{step.id}",
            "\n\n".join(filter(None, instructions)),
            tools=workflow.tools_of(step),
            model=workflow.models.get(step.kind or "", workflow.model),
            models={job: workflow.models[job] for job in jobs if job in workflow.models},
            fallback_model=workflow.fallback_model,
            temperature=step.temperature,
            max_output_tokens=step.max_output_tokens,
            memory=workflow.memory,
        )

    def _prompt(self, step: Step) -> str:
        """It begins with the texts that the system prompt refers to."""
        named = PLACEHOLDER.findall(self._workflow.system_prompt)
        quoted = [f"<{name}>{text}</{name}>" for name, text in self._texts.items() if name in named]
        return "\n\n".join(
            [*quoted, _filled(step.prompt, {**self._workflow.context, **self._texts})]
        )

    def _check_room(self, promised: int) -> None:
        if len(self._results) + promised >= (most := self._workflow.max_iterations):
            raise WorkflowError(f"It needs more than {most} iterations.")

    def _emit(self, kind: Any, **details: Any) -> None:
        identity = self._workflow.id, self._thread.id
        seconds = asyncio.get_running_loop().time() - self._began
        self._workflow.notify(WorkflowEvent(kind, *identity, seconds, self._step_id, **details))


def _filled(template: str, values: Mapping[str, Any]) -> str:
    """In one pass, so that braces in a value stay text."""
    return PLACEHOLDER.sub(lambda found: as_text(values.get(found[1], found[0])), template)
