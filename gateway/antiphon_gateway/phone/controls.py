"""The tools with which an agent ends a call or transfers it.

To the call they are a client's tools, which come only after the words before them have been played.
"""

from dataclasses import dataclass

from antiphon_agents import Agent
from antiphon_agents.tools.handoff import reachable

from ..errors import ApiError, Json, read_object

END_CALL, TRANSFER_CALL = "end_call", "transfer_call"
LAST_WORDS = {
    "type": "string",
    "description": "What the caller hears first, unless you have just said it yourself.",
}


@dataclass(frozen=True)
class Order:
    last_words: str
    name: str | None = None
    """Of the transfer's target. None ends the call."""


class Controls:
    def __init__(self, agent: Agent, *, can_end: bool, can_transfer: bool) -> None:
        agents = reversed(reachable(agent)) if can_transfer else ()
        self.targets = {k: v for each in agents for k, v in (each.transfer_targets or {}).items()}
        self._can_end = can_end

    @property
    def tools(self) -> list[Json]:
        end = _tool(END_CALL, "Hang up, once the caller has said goodbye or wants nothing more.")
        target = {"type": "string", "enum": list(self.targets)}
        transfer = _tool(
            TRANSFER_CALL, "Put the caller through, and leave the call.", target=target
        )
        return [end] * self._can_end + [transfer] * bool(self.targets)

    def offers(self, name: str) -> bool:
        return any(tool["name"] == name for tool in self.tools)

    def read(self, name: str, arguments: str) -> Order:
        """Raises ApiError, with a message for the model."""
        given = read_object(arguments.strip() or "{}")
        words = given["last_words"].strip() if isinstance(given.get("last_words"), str) else ""
        if name == END_CALL:
            return Order(words)
        if (target := str(given.get("target"))) not in self.targets:
            raise ApiError(
                "invalid_value", f"The target must be one of: {', '.join(self.targets)}."
            )
        return Order(words, target)


def _tool(name: str, description: str, **required: Json) -> Json:
    properties = required | {"last_words": LAST_WORDS}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "function", "name": name, "description": description, "parameters": schema}
