"""The one queue for inference, ordered by when a listener will need each result."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from antiphon_agents.errors import first_line

from .stalls import Restart, restart_timeout
from .workload import RECENT_SECONDS, DecayingSum, Workload

logger = logging.getLogger(__name__)

T = TypeVar("T")

THREADS_PER_JOB = 4
"""Small models gain little from more, so further cores run further jobs."""
UNHURRIED_SECONDS = 10
"""No listener is waiting for a job that is due this far ahead."""
LONGEST_QUEUE_SECONDS = 60
SLOWEST_JOB_FACTOR = 5
"""A running job has not stalled until it takes this many times as long as any of late."""


@dataclass(eq=False)
class _Job:
    work: Callable[[threading.Event], Any]
    due: float
    asked_at: float
    result: asyncio.Future[Any]
    restart_timeout: Restart
    abandoned: threading.Event = field(default_factory=threading.Event)

    def delay(self, now: float) -> float:
        return max(0.0, now - max(self.due, self.asked_at))


class Scheduler:
    def __init__(self, cores: int) -> None:
        # Two at least, since a running job cannot be stopped when a more urgent one comes.
        self.workers = min(cores, max(2, cores // THREADS_PER_JOB))
        self.threads_per_job = cores // self.workers
        self.shared_threads = min(cores, THREADS_PER_JOB)
        """For a model whose jobs can share one pool."""
        self._executor = ThreadPoolExecutor(self.workers, "inference")
        self._waiting: list[_Job] = []
        self._running = 0
        self._next_due: asyncio.TimerHandle | None = None
        self.workload = Workload(self.workers, time.monotonic)
        self._delays = DecayingSum(RECENT_SECONDS, time.monotonic)
        self._starts = DecayingSum(RECENT_SECONDS, time.monotonic)

    @property
    def delay(self) -> float:
        """The seconds that due work has waited for a worker of late, on average."""
        now = asyncio.get_running_loop().time()
        overdue = [delay for job in self._waiting if (delay := job.delay(now))]
        return (self._delays.total + sum(overdue)) / max(1, self._starts.total + len(overdue))

    async def run(self, work: Callable[[threading.Event], T], due: float) -> T:
        """Run `work` on a worker. `due` is a time on the event loop's clock.

        A cancelled job never starts. One that has started can watch its event and give up.
        """
        loop = asyncio.get_running_loop()
        job = _Job(work, due, loop.time(), loop.create_future(), restart_timeout.get())
        job.restart_timeout(LONGEST_QUEUE_SECONDS)
        self._waiting.append(job)
        self._dispatch()
        try:
            result: T = await job.result
            return result
        finally:
            job.abandoned.set()
            if job in self._waiting:
                self._waiting.remove(job)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _dispatch(self) -> None:
        """The last free worker is kept for work that is due."""
        loop = asyncio.get_running_loop()
        if self._next_due:
            self._next_due.cancel()
        while self._waiting and self._running < self.workers:
            job = min(self._waiting, key=lambda job: job.due)
            if job.due > loop.time() and 0 < self._running == self.workers - 1:
                self._next_due = loop.call_at(job.due, self._dispatch)
                return
            self._waiting.remove(job)
            if not job.result.cancelled():
                self._start(job)

    def _start(self, job: _Job) -> None:
        def finish(outcome: asyncio.Future[Any]) -> None:
            self._running -= 1
            gives_way = job.due - job.asked_at > UNHURRIED_SECONDS
            self.workload.note_job(time.monotonic() - started, gives_way=gives_way)
            error = asyncio.CancelledError() if outcome.cancelled() else outcome.exception()
            if error and not job.result.done():
                job.result.set_exception(error)
            elif not job.result.done():
                job.result.set_result(outcome.result())
            self._dispatch()

        self._running += 1
        job.restart_timeout(SLOWEST_JOB_FACTOR * self.workload.longest_job_seconds)
        started = time.monotonic()
        loop = asyncio.get_running_loop()
        self._delays.add(job.delay(loop.time()))
        self._starts.add(1)
        running = loop.run_in_executor(self._executor, with_second_try, job.work, job.abandoned)
        running.add_done_callback(finish)


def with_second_try(work: Callable[..., T], *arguments: object) -> T:
    """Inference changes nothing, and a fault such as a lack of memory often passes."""
    try:
        return work(*arguments)
    except Exception as error:
        logger.warning("Inference failed, and is tried again: %s", first_line(error))
        return work(*arguments)
