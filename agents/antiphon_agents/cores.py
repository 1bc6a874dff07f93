"""How many threads inference may use."""

import os

from .environment import variable


def usable_cores() -> int:
    """`ANTIPHON_THREADS`, or else the cores that this process may run on."""
    chosen = variable("ANTIPHON_THREADS")
    if chosen.isdigit() and int(chosen):
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
