"""Giving a provider its own answer back, block for block."""

from collections.abc import Sequence

from ..messages import Part, Thought, ToolCall


def as_it_came(parts: Sequence[Part], model: str, call_type: str) -> list[Part]:
    """One side of an exchange, with a Thought for each of the model's own blocks, in their order.

    The model's Thought holds all the blocks of an answer, and comes before our record of that
    answer. The calls stay ours, since we may have mended their ids and arguments.
    """
    replayed: list[Part] = []
    for index, part in enumerate(parts):
        if not isinstance(part, Thought):
            replayed.append(part)
        elif part.model == model:
            calls = (later for later in parts[index:] if isinstance(later, ToolCall))
            return replayed + [
                next(calls) if block["type"] == call_type else Thought(block, model)
                for block in part.block
            ]
    return replayed
