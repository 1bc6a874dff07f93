"""Whether an agent's tools may call `collect_digits`, known before any of them runs.

A caller may type a PIN before its tool starts, so the keypad has to know beforehand. The tools'
code is searched for the name, and so is the program's code that they refer to.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import TYPE_CHECKING, get_type_hints

from .function import Tool, ToolContext
from .handoff import reachable

if TYPE_CHECKING:
    from ..agent import Agent

MOST_STEPS = 8
"""From a tool to a function. `self.bank.ask_for_pin` is five steps from its method's tool."""
NOT_SEARCHED = {*sys.stdlib_module_names, "antiphon_agents"}


def may_collect_digits(first: Agent) -> bool:
    """Counts the agents that it can hand off to."""
    tools = (tool for agent in reachable(first) for tool in agent.toolbox.values())
    found: dict[int, object] = {id(tool): tool for tool in tools if _takes_context(tool)}
    names: set[str] = set()
    for _ in range(MOST_STEPS):
        for thing in list(found.values()):
            with suppress(Exception):  # a proxy object may refuse to be looked at
                found |= {id(each): each for each in _referred_to(thing, names)}
    return ToolContext.collect_digits.__name__ in names


def _takes_context(tool: Tool) -> bool:
    return ToolContext in get_type_hints(inspect.unwrap(tool)).values()


def _referred_to(thing: object, names: set[str]) -> Iterator[object]:
    """Adds the names that a function uses. Of any other object, yields attributes with those."""
    if isinstance(thing, Tool):
        yield from filter(callable, vars(thing).values())
    elif isinstance(thing, functools.partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif inspect.ismethod(thing):
        yield from (thing.__func__, thing.__self__)
    elif inspect.isfunction(thing):
        if str(thing.__globals__.get("__name__")).partition(".")[0] not in NOT_SEARCHED:
            names |= (used := set(_names_in(thing.__code__)))
            yield from (thing.__globals__[name] for name in used & thing.__globals__.keys())
        for cell in thing.__closure__ or ():  # where a decorator keeps what it wraps
            with suppress(ValueError):
                yield cell.cell_contents
    elif isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
    else:
        owners = thing.__mro__ if isinstance(thing, type) else (thing, *type(thing).__mro__)
        for attributes in (getattr(owner, "__dict__", {}) for owner in owners):
            yield from (attributes[name] for name in names & attributes.keys())


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
