"""How much may happen in a given time."""

import asyncio
from collections import OrderedDict

MOST_KEYS = 50_000


class Allowance:
    """It grows at a steady rate, up to its greatest size."""

    def __init__(self, per_second: float, size: float) -> None:
        self._per_second, self._size, self._left = per_second, size, size
        self._clock = asyncio.get_running_loop().time
        self._at = self._clock()

    def take(self, amount: float = 1) -> bool:
        """False, and nothing is taken, if there is not enough."""
        now = self._clock()
        self._left = min(self._size, self._left + (now - self._at) * self._per_second)
        self._at, is_enough = now, self._left >= amount
        self._left -= amount * is_enough
        return is_enough


class PerMinute:
    """An allowance for each key. Those unused for longest are forgotten."""

    def __init__(self) -> None:
        self._allowances = OrderedDict[object, Allowance]()

    def take(self, key: object, limit: float) -> bool:
        self._allowances.setdefault(key, Allowance(limit / 60, limit))
        self._allowances.move_to_end(key)
        if len(self._allowances) > MOST_KEYS:
            self._allowances.popitem(last=False)
        return self._allowances[key].take()
