"""From a thread as it happened to a history that every provider accepts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from .messages import FALSE_START, Message, Text, ToolResult

STILL_RUNNING = "The tool is still running. Its result will follow."
NO_RESULT = "The call was interrupted, and its outcome is unknown."


def model_history(
    shown: Sequence[Message], whole: Sequence[Message], running: Collection[str]
) -> list[Message]:
    """The messages to be shown, none empty, with each tool call followed at once by a result.

    Where only one of a pair is among them, the other is taken from the whole thread.
    """
    return _join_user_turns(_pair_tools(shown, whole, running))


def _pair_tools(
    shown: Sequence[Message], whole: Sequence[Message], running: Collection[str]
) -> Iterator[Message]:
    """A call is shown where its result arrived, so that a late result reads as news."""
    calls = {m.tool_call.id: m for m in shown if m.tool_call}
    answered = {m.tool_result.call_id for m in shown if m.tool_result}
    for message in shown:
        if result := message.tool_result:
            older = (m for m in reversed(whole) if m.tool_call and m.tool_call.id == result.call_id)
            if request := calls.get(result.call_id) or next(older, None):
                yield from (request, message)
        elif call := message.tool_call:
            if call.id not in answered:
                others = (m for m in whole if m.tool_result and m.tool_result.call_id == call.id)
                output = STILL_RUNNING if call.id in running else NO_RESULT
                yield from (message, next(others, Message("tool", (ToolResult(call.id, output),))))
        elif is_worth_showing(message):
            yield message


def is_worth_showing(message: Message) -> bool:
    is_empty = all(isinstance(part, Text) and not part.text.strip() for part in message.content)
    return not is_empty and FALSE_START not in message.tags


def _join_user_turns(messages: Iterable[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        last = joined[-1] if joined else None
        if message.role == "user" and message.name:  # few providers have a field for it
            message = replace(message, content=(Text(f"{message.name}:"), *message.content))
        if last and last.role == message.role == "user":
            joined[-1] = replace(last, content=last.content + message.content)
        else:
            joined.append(message)
    return joined
