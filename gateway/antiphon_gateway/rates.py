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

    @property
    def left(self) -> float:
        return min(self._size, self._left + (self._clock() - self._at) * self._per_second)

    def take(self, amount: float = 1) -> bool:
        """False, and nothing is taken, if there is not enough."""
        self._left, self._at = self.left, self._clock()
        if is_enough := self._left >= amount:
            self._left -= amount
        return is_enough

    def amend(self, extra: float) -> None:
        """What was just taken proves to be more, or less. That can leave it in debt."""
        self._left -= extra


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

    def is_used_up(self, key: object) -> bool:
        return key in self._allowances and self._allowances[key].left < 1
