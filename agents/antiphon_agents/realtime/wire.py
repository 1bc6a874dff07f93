"""Instructions, tools and messages in the protocol's shapes."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..briefing import SessionOverrides, instructions
from ..history import cut_results, is_worth_showing
from ..messages import Image, Message
from ..models.base import ToolSpec
from ..thread import Thread
from ..tool_calls import offer
from .hints import hint_fields
from .upstream import Upstream

if TYPE_CHECKING:
    from ..agent import Agent

Json = dict[str, Any]

HISTORY_TOKENS, RESULT_TOKENS = 16_000, 8000
LONGEST_ID = 32
MOST_OUTPUT_TOKENS = 4096
SPOKEN_TOKENS_PER_TOKEN = 7
"""A token of text takes up to 0.3 s to say, and upstream also counts 20 for each second."""


def behaviour(agent: Agent, overrides: SessionOverrides, *, spoken: bool = True) -> Json:
    """The fields that a session and a response both have.

    An agent's limit counts text. A client's is in the protocol's terms already.
    """
    tools, choice = offer(agent, overrides, None)
    own_limit = (agent.max_output_tokens or 0) * (SPOKEN_TOKENS_PER_TOKEN if spoken else 1)
    limits = filter(None, (overrides.max_output_tokens, own_limit))
    return {
        "instructions": instructions(agent, overrides),
        "tools": [{"type": "function", **asdict(spec)} for spec in tools],
        "tool_choice": (
            {"type": "function", "name": choice.name} if isinstance(choice, ToolSpec) else choice
        ),
        "max_output_tokens": min((min(n, MOST_OUTPUT_TOKENS) for n in limits), default="inf"),
    }


def transcription(
    agent: Agent,
    upstream: Upstream,
    vocabulary: Sequence[str] = (),
    prompt: str = "",
    language: str | None = None,
) -> Json:
    """The last three are the client's."""
    language = language if agent.language in (None, "auto") else agent.language
    hints = hint_fields(upstream.hint_style, [*agent.vocabulary, *vocabulary], prompt, language)
    return {"model": upstream.transcriber} | hints


def with_results_cut(messages: Sequence[Message]) -> list[Message]:
    """One huge result would push the whole conversation out of upstream's context."""
    return cut_results(messages, RESULT_TOKENS)


def recent_history(agent: Agent, thread: Thread) -> list[Message]:
    selected = agent.memory.select(with_results_cut(thread.messages), thread, HISTORY_TOKENS)
    shown = list(filter(is_worth_showing, selected))
    calls = {call.id for message in shown if (call := message.tool_call)}
    return [m for m in shown if not m.tool_result or m.tool_result.call_id in calls]


def as_upstream_item(message: Message, call_id: str | None = None) -> Json:
    """`call_id` is for a result whose call has another id upstream."""
    if call := message.tool_call:
        fields = {"call_id": short_id(call.id), "name": call.name, "arguments": call.arguments}
        return {"type": "function_call", **fields}
    if result := message.tool_result:
        fields = {"call_id": call_id or short_id(result.call_id), "output": result.output}
        return {"type": "function_call_output", **fields}
    kind = "output_text" if message.role == "assistant" else "input_text"
    images = [part.source for part in message.content if isinstance(part, Image)]
    content: list[Json] = [{"type": kind, "text": message.text}] * bool(message.text or not images)
    content += [{"type": "input_image", "image_url": source} for source in images]
    return {"type": "message", "role": message.role, "content": content}


def short_id(ours: str) -> str:
    if len(ours) <= LONGEST_ID and ours.isascii() and ours.replace("_", "").isalnum():
        return ours
    return hashlib.sha256(ours.encode()).hexdigest()[:LONGEST_ID]
