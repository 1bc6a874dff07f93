"""A history in the strict form that Anthropic and many chat templates demand."""

from collections.abc import Sequence

from ..messages import Message, Part, Role, Text

BEGIN, GO_ON = Text("(The conversation begins.)"), Text("(Go on.)")

Turn = tuple[Role, list[Part]]


def alternate(messages: Sequence[Message]) -> tuple[str, list[Turn]]:
    """The system text, and turns that change speaker, from the user's to the user's or a tool's."""
    system: list[str] = []
    turns: list[Turn] = []
    for message in messages:
        role, parts = message.role, list(message.content)
        if role == "system" and not turns:
            system.append(message.text)
            continue
        if role == "system":
            role, parts = "user", [Text(f"(A note from the system: {message.text})")]
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    if not turns or turns[0][0] != "user":
        turns.insert(0, ("user", [BEGIN]))
    if turns[-1][0] == "assistant":
        turns.append(("user", [GO_ON]))
    return "\n\n".join(system), turns
