"""How busy inference is, and how busy it will be."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from statistics import fmean

RECENT_SECONDS, LASTING_SECONDS = 4.0, 15.0
FIRST_TURN_SECONDS = 5.0
"""A call asks for nothing until its caller has spoken."""
JOBS_PER_CALL_SECOND = 0.4
"""In a brisk conversation, as benchmarks/overload.py holds one."""
JOBS_AVERAGED = 100


class DecayingSum:
    """A sum in which older amounts count for less and less."""

    def __init__(self, memory_seconds: float, clock: Callable[[], float]) -> None:
        self._memory, self._clock = memory_seconds, clock
        self._total, self._at = 0.0, clock()

    @property
    def total(self) -> float:
        return self._total * math.exp((self._at - self._clock()) / self._memory)

    def add(self, amount: float) -> None:
        self._total, self._at = self.total + amount, self._clock()


class Workload:
    """A load is a share of the workers' time."""

    def __init__(self, workers: int, clock: Callable[[], float]) -> None:
        self._workers = workers
        self._recent, self._lasting = (
            DecayingSum(RECENT_SECONDS, clock),
            DecayingSum(LASTING_SECONDS, clock),
        )
        self._job_seconds: deque[float] = deque(maxlen=JOBS_AVERAGED)

    def note_job(self, seconds: float, *, gives_way: bool) -> None:
        """One that `gives_way` to calls, as a file does, takes no room from them."""
        self._recent.add(seconds)
        if not gives_way:
            self._lasting.add(seconds)
            self._job_seconds.append(seconds)

    @property
    def recent(self) -> float:
        return self._recent.total / RECENT_SECONDS / self._workers

    @property
    def longest_job_seconds(self) -> float:
        return max(self._job_seconds, default=0)

    def expected(self, call_ages: Iterable[float]) -> float:
        """The load of late, and what calls of these ages have yet to add to it."""
        talked = (max(0, age - FIRST_TURN_SECONDS) for age in call_ages)
        unseen_calls = sum(math.exp(-seconds / LASTING_SECONDS) for seconds in talked)
        per_call = JOBS_PER_CALL_SECOND * fmean(self._job_seconds or [0])
        return (self._lasting.total / LASTING_SECONDS + unseen_calls * per_call) / self._workers
