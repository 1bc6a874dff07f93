"""From a thread as it happened to a history that every provider accepts."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from .messages import FALSE_START, Message, ToolResult

STILL_RUNNING = "The tool is still running. Its result will follow."
NO_RESULT = "The call was interrupted, and its outcome is unknown."
WINDOW_STEP = 16
CHARACTERS_PER_TOKEN = 3


def model_history(
    messages: Sequence[Message], running: Collection[str], token_budget: int
) -> list[Message]:
    """Recent messages, none empty, with each tool call followed at once by a result."""
    return _window(_join_user_turns(_pair_tools(messages, running)), token_budget)


def _pair_tools(messages: Sequence[Message], running: Collection[str]) -> Iterator[Message]:
    """A call is shown where its result arrived, so that a late result reads as news."""
    calls = {m.tool_call.id: m for m in messages if m.tool_call}
    answered = {m.tool_result.call_id for m in messages if m.tool_result}
    for message in messages:
        if result := message.tool_result:
            if request := calls.pop(result.call_id, None):
                yield from (request, message)
        elif call := message.tool_call:
            if call.id not in answered:
                output = STILL_RUNNING if call.id in running else NO_RESULT
                yield from (message, Message("tool", (ToolResult(call.id, output),)))
        elif message.text.strip() and FALSE_START not in message.tags:
            yield message


def _join_user_turns(messages: Iterable[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role == "user":
            joined[-1] = joined[-1].with_text(f"{joined[-1].text} {message.text}")
        else:
            joined.append(message)
    return joined


def _window(messages: list[Message], token_budget: int) -> list[Message]:
    room, start = token_budget * CHARACTERS_PER_TOKEN, len(messages)
    while start and (room := room - len(repr(messages[start - 1].content))) >= 0:
        start -= 1
    if not start:
        return messages
    # Moving in steps keeps the prompt's beginning the same, and cached, for several turns.
    start += -start % WINDOW_STEP
    user_turns = [index for index, message in enumerate(messages) if message.role == "user"] or [0]
    return messages[next((index for index in user_turns if index >= start), user_turns[-1]) :]
