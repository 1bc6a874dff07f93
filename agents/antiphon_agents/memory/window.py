"""The latest messages that fit."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Protocol

from ..messages import Image, Message, Text
from ..option_types import Count
from ..options import checked
from ..thread import Thread

if TYPE_CHECKING:
    from ..agent import Agent

BYTES_PER_TOKEN = 3.5
TOKENS_PER_MESSAGE = 4
TOKENS_PER_IMAGE = 1000
WINDOW_STEP = 16


class ContextHandler(Protocol):
    def select(self, messages: Sequence[Message], thread: Thread, tokens: int) -> Sequence[Message]:
        """What a model with room for `tokens` is shown. A reply is waiting, so be quick."""

    async def update(self, agent: Agent, thread: Thread) -> None:
        """Runs in the background after each reply."""


@checked
@dataclass(frozen=True, kw_only=True)
class SlidingWindow:
    token_budget: Count | None = None
    """At most what the model has room for, which is also the default."""
    preserve: Collection[str] = ("system",)
    """Roles and tags of messages that are shown however old they are."""

    def select(self, messages: Sequence[Message], thread: Thread, tokens: int) -> Sequence[Message]:
        return self._window(messages, 0, self._budget(tokens))

    async def update(self, agent: Agent, thread: Thread) -> None:
        pass

    def _budget(self, tokens: int) -> int:
        return min(tokens, self.token_budget or tokens)

    def _window(self, messages: Sequence[Message], earliest: int, budget: int) -> list[Message]:
        """Preserved messages take up to half of the budget, and the newest of them win."""
        start = _start(messages, earliest, budget)
        kept = [message for message in messages[:start] if self._is_preserved(message)]
        if kept:
            start = _start(messages, earliest, budget - min(budget // 2, count_tokens(kept)))
            kept = [message for message in messages[:start] if self._is_preserved(message)]
        return [*kept[first_that_fits(kept, budget // 2) :], *messages[start:]]

    def _is_preserved(self, message: Message) -> bool:
        return message.role in self.preserve or not message.tags.isdisjoint(self.preserve)


def with_recollection(shown: Sequence[Message], text: str) -> list[Message]:
    """Adds what is recalled of earlier messages. It holds the user's words, so it has their role.

    It follows the opening system messages, since providers take only those for system text.
    """
    opening = list(takewhile(lambda message: message.role == "system", shown))
    rest = shown[len(opening) :]
    # Others are merged in by their times, and must not come between it and the window.
    created_at = rest[0].created_at if rest else time.time()
    recollection = [Message("user", (Text(text),), created_at=created_at)] if text else []
    return [*opening, *recollection, *rest]


def count_tokens(messages: Sequence[Message]) -> int:
    """An estimate, since every provider counts in its own way."""
    return sum(map(_tokens, messages))


def first_that_fits(messages: Sequence[Message], budget: int) -> int:
    start = len(messages)
    while start and (budget := budget - _tokens(messages[start - 1])) >= 0:
        start -= 1
    return start


def turn_at_or_before(messages: Sequence[Message], index: int) -> int:
    """Where the user's turn that holds this message begins."""
    index = min(index, len(messages) - 1)
    while index > 0 and not (messages[index].role == "user" != messages[index - 1].role):
        index -= 1
    return max(index, 0)


def _start(messages: Sequence[Message], earliest: int, budget: int) -> int:
    """A window begins with a user's turn, and always holds the latest one."""
    start = earliest + first_that_fits(messages[earliest:], budget)
    if start == earliest:
        return start
    if len(messages) - start > 2 * WINDOW_STEP:
        start += -start % WINDOW_STEP  # so the prompt's beginning stays cached for several turns
    turns = (index for index in range(start, len(messages)) if messages[index].role == "user")
    return next(turns, None) or turn_at_or_before(messages, start)


def _tokens(message: Message) -> int:
    call, result = message.tool_call, message.tool_result
    text = call.name + call.arguments if call else result.output if result else message.text
    images = sum(isinstance(part, Image) for part in message.content)
    size = round(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)
    return TOKENS_PER_MESSAGE + size + images * TOKENS_PER_IMAGE
