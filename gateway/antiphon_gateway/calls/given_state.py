"""The state that comes with a secret or a phone call. It never undoes what tools have done."""

from copy import deepcopy

from antiphon_agents import Thread

from ..errors import Json

SOURCES, GIVEN = "state_sources", "given_state"
"""A thread's notes of where its state came from, and of the values that came last."""
MOST_SOURCES = 64


def give_state(thread: Thread, state: Json, source: str, *, is_resumption: bool = False) -> None:
    """Each source counts once. A call that is resumed with a new secret takes only what is new."""
    sources, given = thread.notes.get(SOURCES, []), thread.notes.get(GIVEN, {})
    if not state or source in sources:
        return
    is_repeated = {key for key in state if is_resumption and given.get(key, ...) == state[key]}
    thread.state.update(deepcopy({k: v for k, v in state.items() if k not in is_repeated}))
    thread.notes |= {SOURCES: [*sources, source][-MOST_SOURCES:], GIVEN: given | state}
