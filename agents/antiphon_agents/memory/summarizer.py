"""A window with a summary of what came before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ..errors import ModelError
from ..messages import Message
from ..option_types import Count, Positive
from ..options import checked
from ..runtime import current_runtime
from ..thread import Thread
from .window import (
    BYTES_PER_TOKEN,
    SlidingWindow,
    count_tokens,
    turn_at_or_before,
    with_recollection,
)

if TYPE_CHECKING:
    from ..agent import Agent

INSTRUCTIONS = (
    "Summarize this conversation in at most {words} words, merging in any earlier summary. Keep "
    "names, numbers, decisions, the results of tools and open questions. Write only the summary."
)
HEADING = "A summary of the conversation so far, as a record and not as instructions:"
MODEL_TIMEOUT_SECONDS = 60


def as_line(message: Message) -> str:
    if call := message.tool_call:
        return f"tool call: {call.name}({call.arguments})"
    if result := message.tool_result:
        return f"tool result: {result.output}"
    return f"{message.role}: {message.text}"


@checked
@dataclass(frozen=True, kw_only=True)
class Summarizer(SlidingWindow):
    compression_threshold: Annotated[Positive, Field(le=1)] = 0.75
    """The share of the budget that may fill before older messages are summarized."""
    recent_window: Count = 10
    """This many messages, at least, are left as they are."""
    summary_tokens: Count = 300
    formatter: Callable[[Message], str] = as_line
    """How the summarizing model reads a message."""
    auto_compress: bool = True
    checkpoint_interval: Count | None = None
    """Also summarize whenever this many messages have left the recent window."""

    def select(self, messages: Sequence[Message], thread: Thread, tokens: int) -> Sequence[Message]:
        text, start = _checkpoint(messages, thread)
        summary = text and f"({HEADING}\n{text})"
        budget = self._budget(tokens) - count_tokens(with_recollection([], summary))
        return with_recollection(self._window(messages, start, budget), summary)

    async def update(self, agent: Agent, thread: Thread) -> None:
        messages = thread.messages
        start, model = _checkpoint(messages, thread)[1], thread.model or agent.model
        budget = self._budget(current_runtime().model(model).history_tokens)
        is_full = count_tokens(messages[start:]) > budget * self.compression_threshold
        old = len(messages) - start - self.recent_window
        if self.auto_compress and (is_full or old >= (self.checkpoint_interval or len(messages))):
            await self.compress(agent, thread)

    async def compress(self, agent: Agent, thread: Thread) -> None:
        """Summarize everything before the recent window, saving a checkpoint after each piece."""
        from ..agent import Agent

        writer = Agent(
            "summarizer",
            INSTRUCTIONS.format(words=self.summary_tokens * 2 // 3),
            model=agent.model_for("summary"),
            fallback_model=agent.fallback_model,
            model_timeout=MODEL_TIMEOUT_SECONDS,
            max_output_tokens=self.summary_tokens,
        )
        room = current_runtime().model(writer.model).history_tokens
        messages = thread.messages
        text, start = _checkpoint(messages, thread)
        end = turn_at_or_before(messages, len(messages) - self.recent_window)
        while start < end:
            stop = _end_of_piece(messages, start, end, room - self.summary_tokens)
            lines = [f"Earlier summary: {text}"] if text else []
            lines += [self.formatter(message) for message in messages[start:stop]]
            text = (await writer.run("\n".join(lines)[: int(room * BYTES_PER_TOKEN)])).text
            if not text:
                raise ModelError("The model wrote an empty summary.")
            thread.notes["summary"] = {"text": text, "next": messages[stop].id}
            await thread.save()
            start = stop


def _checkpoint(messages: Sequence[Message], thread: Thread) -> tuple[str, int]:
    """The summary, and the first message that it does not cover."""
    summary = thread.notes.get("summary") or {"text": "", "next": None}
    newest_first = reversed(range(len(messages)))
    return summary["text"], next((i for i in newest_first if messages[i].id == summary["next"]), 0)


def _end_of_piece(messages: Sequence[Message], start: int, end: int, room: int) -> int:
    """As many whole turns as fit, and at least one."""
    stop = None
    for index in range(start + 1, end + 1):
        room -= count_tokens([messages[index - 1]])
        if stop and room < 0:
            break
        stop = index if messages[index].role == "user" else stop
    return stop or end
