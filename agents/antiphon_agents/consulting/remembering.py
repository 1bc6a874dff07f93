"""The consultations that an ordinary turn asks for, or that are known to answer it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..errors import AntiphonError
from ..knowledge.questions import form_of
from ..knowledge.records import caller_in
from ..messages import Message, Text, ToolCall
from ..runtime import current_runtime
from ..thread import Thread
from .consultation import awaited_ids
from .requests import call, latest_turn, requested_calls
from .telling import TOOLS

if TYPE_CHECKING:
    from ..agent import Agent

LAST_ENTRY = "knowledge"
"""A thread's note of the entry that its caller was last given."""
LONGEST_QUESTION = 400
PATIENCE_SECONDS = 0.3

_looking: set[asyncio.Task[bool]] = set()


def caller_of(thread: Thread | None) -> str | None:
    return caller_in(thread.id, thread.state) if thread else None


async def calls_without_model(
    agent: Agent, thread: Thread, history: Sequence[Message]
) -> list[ToolCall]:
    if not (tools := [TOOLS[kind] for kind in agent.consults if TOOLS[kind] in agent.toolbox]):
        return []
    is_awaiting, can_rate = bool(awaited_ids(thread)), bool(thread.notes.get(LAST_ENTRY))
    if asked := requested_calls(history, tools, is_awaiting=is_awaiting, can_rate=can_rate):
        return asked
    said = latest_turn(history)[0]
    is_plain = not agent.output_schema and all(
        isinstance(p, Text) for m in history[-1:] for p in m.content
    )
    return (
        [call(tools[0], question=said)] if is_plain and await _is_known(agent, thread, said) else []
    )


async def _is_known(agent: Agent, thread: Thread, said: str) -> bool:
    """A model that is sure of a wrong answer would never ask, so each turn is looked up.

    No reply waits long for that. A slow look-up goes on, since it is loading what the next needs.
    """

    async def look_up() -> bool:
        form = await asyncio.to_thread(form_of, said)
        if form == "statement" or (form == "yes or no" and agent.toolbox.may_act):
            return False  # "Can I cancel my order?" may be meant for a tool
        with suppress(AntiphonError):
            entries = (await current_runtime().knowledge()).entries
            return bool(await entries.recall(agent.name, said, caller_of(thread)))
        return False

    if not 0 < len(said) <= LONGEST_QUESTION:
        return False
    _looking.add(task := asyncio.create_task(look_up()))
    task.add_done_callback(_looking.discard)
    await asyncio.wait([task], timeout=PATIENCE_SECONDS)
    return task.done() and task.result()
