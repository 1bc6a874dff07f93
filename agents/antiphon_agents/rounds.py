"""The requests of one answer so far, and what the model is shown of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .history import cut_results, mend_calls
from .memory.window import count_tokens
from .messages import Message, Thought, ToolCall, ToolResult

SHARE_OF_ROOM = 0.75
"""What one round's results may take of the room that is left, so that later rounds have some."""
LEAST_SHARE_OF_BUDGET = 1 / 32


@dataclass
class Round:
    """One answer from the model, and the results of its calls."""

    text: str = ""
    thoughts: list[Thought] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        return [
            *(Message("assistant", (thought,)) for thought in self.thoughts),
            *([Message.of("assistant", self.text)] if self.text.strip() else []),
            *(Message("assistant", (call,)) for call in self.calls),
            *(Message("tool", (result,)) for result in self.results),
        ]


def with_rounds(briefing: Sequence[Message], rounds: Sequence[Round], budget: int) -> list[Message]:
    """A later round never changes how an earlier one is cut, which would void its thoughts."""
    messages = list(briefing)
    room = max(budget - count_tokens([m for m in briefing if m.role != "system"]), budget // 2)
    for each in rounds:
        share = max(room * SHARE_OF_ROOM, budget * LEAST_SHARE_OF_BUDGET)
        shown = cut_results(each.messages, int(share))
        room -= count_tokens(shown)
        messages += shown
    return mend_calls(messages)
