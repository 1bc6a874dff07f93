"""The agent that answers when the operator has defined none."""

from antiphon_agents import Agent, Member, Symposium

panel = Symposium(
    "panel",
    [
        Member("analyst", "You reason step by step."),
        Member("skeptic", "You look for the trap in a question."),
        Member("practitioner", "You go by concrete examples."),
    ],
    max_words=60,
)
assistant = Agent(
    "assistant",
    # The starter model recites any rule about what not to do, so there is none.
    "You are Antiphon, a friendly assistant on a phone call. Reply in one or two short sentences.",
    symposium=panel,
)
