"""Tools that need the user's yes. It is read from the thread, and no model has a say in it."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from ..errors import StorageError, ToolError, first_line
from ..messages import Message, ToolCall, ToolResult, new_id
from ..thread import Thread
from .agreement import agrees
from .function import Tool
from .questions import PendingAction, questions
from .spelling import says_the_same, tokens

logger = logging.getLogger(__name__)

AWAITING = "Not run. The user is being asked to confirm it. If they agree, call it again."
REPEATED = "Not run again. It was already started for the user's yes."
CLAIM = "confirms:"
"""A tag on a call that uses a yes, followed by the id of the call that asked for it."""
STORE_SECONDS = 2
LAPSE_SECONDS = 600
"""Time to answer in a chat. Later, an "okay" may well be about something else."""


def ask(
    calls: Sequence[ToolCall], tools: Mapping[str, Tool], language: str | None
) -> dict[str, ToolResult]:
    """By call id, the result for each that needs a yes: its question, or why it is refused."""
    actions, results = [], {}
    for call in calls:
        try:
            if action := _action(call, tools):
                actions.append(action)
        except ToolError as error:
            results[call.id] = ToolResult(call.id, str(error), is_error=True)
    for action, question in zip(actions, questions(actions, language), strict=True):
        results[action.call.id] = ToolResult(action.call.id, AWAITING, say=question)
    return results


def confirmed_calls(history: Sequence[Message], tools: Mapping[str, Tool]) -> list[ToolCall]:
    """The calls to which the user has just agreed."""
    last = next((m for m in reversed(history) if m.text or m.tool_call or m.tool_result), None)
    agreed = _agreed(history, tools) if last and last.role == "user" else []
    return [replace(action.call, id=new_id("call")) for action in agreed]


def claim(call: ToolCall, history: Sequence[Message], tools: Mapping[str, Tool]) -> str | None:
    """The tag for a call to which the user has agreed. Of those that bear it, the first runs.

    A model that was told so, and calls once more, means another action, which needs its own yes.
    """
    with suppress(ToolError):
        if action := _action(call, tools):
            agreed = next(filter(action.is_same, _agreed(history, tools)), None)
            tag = agreed and CLAIM + agreed.call.id
            if tag and not any(_result_of(each, history) for each in _claims(tag, history)[1:]):
                return tag
    return None


async def result_if_repeated(call: ToolCall, tag: str, thread: Thread) -> ToolResult | None:
    """The store puts claims in one order for all replicas, and remembers them over a crash."""
    try:
        async with asyncio.timeout(STORE_SECONDS):
            await thread.save()
            await thread.reload()
    except (StorageError, TimeoutError) as error:  # a call goes on through an outage
        logger.warning("The yes on thread %s is not stored yet: %s", thread.id, first_line(error))
    first = next(iter(_claims(tag, thread.messages)), call)
    if first.id == call.id:
        return None
    if running := thread.running_tools.get(first.id):
        await asyncio.wait([running])
    if result := _result_of(first, thread.messages):
        return ToolResult(call.id, f"{REPEATED} Its result: {result.output}", result.is_error)
    return ToolResult(call.id, f"{REPEATED} Its result is not known yet.")


def _agreed(history: Sequence[Message], tools: Mapping[str, Tool]) -> list[PendingAction]:
    """Those that were put to the user just before their latest words, if these are a yes."""
    earlier = (m for m in reversed(history) if m.role != "system")
    answer = list[str]()
    for message in earlier:
        if message.role == "user":
            answer.insert(0, message.text)
        elif answer and message.text:
            break
    else:
        return []
    if time.time() - message.created_at > LAPSE_SECONDS:
        return []
    turn = list(takewhile(lambda each: each.role != "user", earlier))[::-1]
    asked = _asked(message.text, turn)
    # A turn with no transcript may have been a no.
    if not (asked and all(answer) and agrees(" ".join(answer), [words for words, _ in asked])):
        return []
    actions = []
    for _, call in asked:
        with suppress(ToolError):
            actions.append(_action(call, tools))
    return list(filter(None, actions))


def _asked(heard: str, turn: Sequence[Message]) -> list[tuple[str, ToolCall]]:
    """Each question with its call, if what was heard is all that the turn's last tools said."""
    results = {m.tool_result.call_id: m.tool_result for m in turn if m.tool_result}
    if not any(result.output == AWAITING for result in results.values()):
        return []
    calls = (message.tool_call for message in turn if message.tool_call)
    said = [(result, call) for call in calls if (result := results.get(call.id)) and result.say]
    for first in reversed(range(len(said))):
        if says_the_same(" ".join(dict.fromkeys(r.say for r, _ in said[first:])), heard):
            waiting = ((r.say, call) for r, call in said[first:] if r.output == AWAITING)
            # Questions that sound alike can stand for only one action.
            return list({tuple(tokens(each[0])): each for each in waiting}.values())
    return []


def _action(call: ToolCall, tools: Mapping[str, Tool]) -> PendingAction | None:
    tool = tools.get(call.name)
    return PendingAction.of(tool, call) if tool and tool.confirm else None


def _claims(tag: str, history: Sequence[Message]) -> list[ToolCall]:
    return [m.tool_call for m in history if tag in m.tags and m.tool_call]


def _result_of(call: ToolCall, history: Sequence[Message]) -> ToolResult | None:
    results = (message.tool_result for message in reversed(history))
    return next((result for result in results if result and result.call_id == call.id), None)
