"""A slow tool must not sound like a dead line, so the agent asks the caller to hold."""

from collections.abc import Iterable, Iterator

from antiphon_agents import Agent, ToolCall

HOLD_SECONDS, HOLD_AGAIN_SECONDS = 1.2, 8.0
PROMPT_SECONDS = 0.1
"""Long enough to tell that a tool is at work, and not just asking for a confirmation."""


def holding_phrases(
    agent: Agent, calls: Iterable[ToolCall], *, has_spoken: bool
) -> Iterator[tuple[float, str]]:
    """Seconds to wait, and what to say then. A tool's own phrase may be a prompt."""
    tools = filter(None, (agent.toolbox.get(call.name) for call in calls))
    if own := dict.fromkeys(tool.holding_phrase for tool in tools if tool.holding_phrase):
        yield PROMPT_SECONDS, " ".join(own)
        return
    while agent.holding_phrase:
        yield HOLD_AGAIN_SECONDS if has_spoken else HOLD_SECONDS, agent.holding_phrase
        has_spoken = True
