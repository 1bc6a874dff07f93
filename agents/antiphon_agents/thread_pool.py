"""Threads for functions that may never return."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from .errors import BusyError

IDLE_SECONDS = 10

Job = tuple[Future[Any], Callable[[], Any]]


class DaemonThreadPool(Executor):
    """No job waits for another. Unlike ThreadPoolExecutor's, its threads let the process exit."""

    def __init__(self, most_threads: int) -> None:
        self._most, self._places = most_threads, threading.Semaphore(most_threads)
        self._idle: list[SimpleQueue[Job]] = []
        self._lock = threading.Lock()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with self._lock:
            jobs = self._idle.pop() if self._idle else self._start_thread()
            future: Future[Any] = Future()
            jobs.put((future, partial(function, *args, **kwargs)))
        return future

    def _start_thread(self) -> SimpleQueue[Job]:
        if not self._places.acquire(blocking=False):
            raise BusyError(f"{self._most} plain functions are running already.")
        jobs: SimpleQueue[Job] = SimpleQueue()
        threading.Thread(target=self._work, args=[jobs], name="antiphon-tool", daemon=True).start()
        return jobs

    def _work(self, jobs: SimpleQueue[Job]) -> None:
        while True:
            try:
                self._run(jobs, *jobs.get(timeout=IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if jobs.empty():
                        self._idle.remove(jobs)
                        self._places.release()
                        return

    def _run(self, jobs: SimpleQueue[Job], future: Future[Any], work: Callable[[], Any]) -> None:
        """The thread is idle before the outcome is known, so that the next call gets it again."""
        report = None
        if future.set_running_or_notify_cancel():
            try:
                report = partial(future.set_result, work())
            except BaseException as error:
                report = partial(future.set_exception, error)
        with self._lock:
            self._idle.append(jobs)
        if report:
            report()
