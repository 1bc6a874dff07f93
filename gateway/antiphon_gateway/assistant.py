"""The agent that answers when the operator has defined none."""

from antiphon_agents import Agent

assistant = Agent(
    "assistant",
    "You are a friendly voice assistant. You are speaking aloud, so answer in one or two short, "
    "plain sentences, with no lists or formatting.",
)
