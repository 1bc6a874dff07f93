"""Passing a thread to another agent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..thread import Thread
from .function import Tool, tool_name

if TYPE_CHECKING:
    from ..agent import Agent


class Handoff(Tool):
    suits_a_panel = False

    def __init__(self, target: Agent) -> None:
        async def transfer() -> str:
            return f"You are now {target.name}. Carry on with the user's request."

        name = tool_name(f"transfer_to_{target.name}")
        description = f"Hand the conversation to {target.name}. {target.description}"
        super().__init__(transfer, name=name, description=description)
        self.target = target


def reachable(first: Agent) -> list[Agent]:
    """The agent, and all that it can hand over to, directly or through others."""
    found = [first]
    for agent in found:
        targets = (each.target for each in agent.toolbox.values() if isinstance(each, Handoff))
        found.extend(target for target in targets if target not in found)
    return found


def in_charge(first: Agent, thread: Thread) -> Agent:
    """Who answers on a thread that was addressed to `first`."""
    name = thread.notes.get(f"handoff:{first.name}")
    return next((agent for agent in reachable(first) if agent.name == name), first)


def hand_over(first: Agent, thread: Thread, target: Agent) -> None:
    thread.notes[f"handoff:{first.name}"] = target.name
