"""From a thread as it happened to a history that every provider accepts."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from .memory.window import BYTES_PER_TOKEN
from .messages import FALSE_START, Message, Text, ToolCall, ToolResult, is_json_object

STILL_RUNNING = "The tool is still running. Its result will follow."
NO_RESULT = "The call was interrupted, and its outcome is unknown."
BROKEN_ARGUMENTS = "Invalid JSON, or no object, as the arguments: {:.200}\nCall the tool again."
CUT = "\n[Cut to fit: this is the first {:,} of {:,} characters. Ask for less to see the rest.]"
CUT_BYTES = 100
SHORTEST_CUT_BYTES = 200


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


def mend_calls(messages: Iterable[Message]) -> list[Message]:
    """Servers parse the calls in a history, so one broken call would fail every later request."""
    mended, broken = list[Message](), dict[str, ToolCall]()
    for message in messages:
        if call := message.tool_call:
            if has_broken_arguments(call):
                broken[call.id] = call
            name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
            arguments = call.arguments if is_json_object(call.arguments) else "{}"
            message = replace(message, content=(replace(call, name=name, arguments=arguments),))
        elif (result := message.tool_result) and result.is_error and result.call_id in broken:
            message = replace(message, content=(refusal_of(broken[result.call_id]),))
        mended.append(message)
    return mended


def has_broken_arguments(call: ToolCall) -> bool:
    return not is_json_object(call.arguments.strip() or "{}")


def refusal_of(call: ToolCall) -> ToolResult:
    return ToolResult(call.id, BROKEN_ARGUMENTS.format(call.arguments), is_error=True)


def cut_results(messages: Sequence[Message], tokens: int) -> list[Message]:
    """The same messages, with the tool results of each turn cut to `tokens` between them.

    Short results stay whole, and the long ones share the rest equally. Each cut says so.
    """
    shown, turns = list(messages), [list[tuple[int, int, ToolResult]]()]
    for index, message in enumerate(messages):
        if message.role == "tool" and (result := message.tool_result):
            turns[-1].append((len(result.output.encode()), index, result))
        elif message.role == "user" and turns[-1]:
            turns.append([])
    for results in turns:
        room = int(tokens * BYTES_PER_TOKEN)
        for done, (size, index, result) in enumerate(sorted(results)):
            share = max(room // (len(results) - done), SHORTEST_CUT_BYTES)
            room -= min(size, share)
            if size > share:
                shown[index] = replace(shown[index], content=(_cut(result, share),))
    return shown


def _cut(result: ToolResult, size: int) -> ToolResult:
    start = result.output[:size].encode()[: size - CUT_BYTES].decode(errors="ignore")
    return replace(result, output=start + CUT.format(len(start), len(result.output)))
