"""How many threads inference may use."""

import os
from contextlib import suppress

from .environment import variable


def usable_cores() -> int:
    """`ANTIPHON_THREADS`, or else the cores that this process may run on."""
    with suppress(ValueError):
        if (chosen := int(variable("ANTIPHON_THREADS"))) > 0:
            return chosen
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
