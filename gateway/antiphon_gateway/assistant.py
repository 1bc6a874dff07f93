"""The agent that answers when the operator has defined none."""

from antiphon_agents import Agent

assistant = Agent(
    "assistant",
    # The starter model recites any rule about what not to do, so there is none.
    "You are Antiphon, a friendly assistant on a phone call. Reply in one or two short sentences.",
)
