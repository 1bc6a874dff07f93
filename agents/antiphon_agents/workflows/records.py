"""What a workflow is made of, and what it reports."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from ..errors import AntiphonError
from ..messages import ToolUse
from ..options import checked


@checked
@dataclass(frozen=True)
class Step:
    id: str
    prompt: str
    """`{input}`, `{a key of the context}` and `{an earlier step's id}` are filled in."""
    _: KW_ONLY
    description: str = ""
    max_output_tokens: int | None = None
    temperature: float | None = None
    kind: str | None = None
    """The kind of task, which picks one of the workflow's `models`."""
    tools: Collection[str] | None = None
    """The names of the workflow's tools that it may use. None allows all."""
    attempts: int = 1


@dataclass(frozen=True)
class StepResult:
    """One iteration: a tool call, a failed attempt, or the answer that completes a step."""

    step_id: str
    content: str
    tool_call: ToolUse | None = None
    error: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class WorkflowEvent:
    type: Literal["start", "step_start", "step_complete", "complete", "error"]
    workflow_id: str
    run_id: str
    duration: float
    """Seconds since the run began."""
    step_id: str | None = None
    result: StepResult | None = None
    error: str | None = None


class WorkflowError(AntiphonError):
    """A run ended early. `results` holds the iterations that it got through."""

    results: Sequence[StepResult] = ()
