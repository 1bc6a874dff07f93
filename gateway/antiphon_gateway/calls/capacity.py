"""Whether there is room for another call, so that those in progress stay smooth."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from antiphon_agents import Agent
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.inference.workload import LASTING_SECONDS

from ..engines import Engines
from ..keys import digest_of
from ..limits import Limits, no_room
from ..realtime.call_registry import CallRegistry


class Capacity:
    def __init__(
        self, limits: Limits, call_registry: CallRegistry, engines: Engines, scheduler: Scheduler
    ) -> None:
        self.is_draining = False
        self._limits, self._calls, self._released = (
            limits,
            call_registry.calls,
            call_registry.released,
        )
        self._engines, self._scheduler = engines, scheduler
        self._places_held: list[Agent | None] = []
        self._promises: dict[str, tuple[Agent | None, float]] = {}
        """Each with the time at which it lapses."""
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def in_use(self) -> int:
        return len(self._calls) + len(self._places_held)

    @property
    def expected_load(self) -> float:
        """On the speech models, with one more call."""
        return self._scheduler.workload.expected([0, *self._cascade_ages()])

    def check(
        self, agent: Agent | None, resume_key: str | None = None, *, promise: str = ""
    ) -> None:
        """Raises ApiError. With no agent, the call needs no inference."""
        if self.is_draining:
            raise no_room("draining", "server_restarting", "The server is restarting.")
        digest, promised = resume_key and digest_of(resume_key), self._promised()
        takes_over = digest and any(c.record.resume_digest == digest for c in self._calls.values())
        if takes_over or promise in promised:
            return
        if self.in_use + len(promised) >= self._limits.max_calls:
            raise no_room("max_calls", "server_busy", "The server has all the calls it can take.")
        if self._needs_inference(agent) and not (digest and self._has_just_left(digest)):
            too_busy = "server_busy", "The speech models are too busy."
            if self._scheduler.delay > self._limits.max_queue_seconds:
                raise no_room("max_queue_seconds", *too_busy)
            if self._cascade_ages() and self.expected_load > self._limits.max_load:
                raise no_room("max_load", *too_busy)

    def promise(self, name: str, agent: Agent | None, seconds: float) -> None:
        """Keep a place for a call that is ringing, which must not be refused once answered."""
        self.check(agent, promise=name)
        self._promises = self._promised() | {name: (agent, time.monotonic() + seconds)}

    def withdraw(self, promise: str) -> None:
        self._promises.pop(promise, None)

    def turn_of(self, resume_key: str | None) -> asyncio.Lock:
        """Callers with one key come in one at a time, or all would take the same place."""
        return self._turns.setdefault(resume_key, asyncio.Lock()) if resume_key else asyncio.Lock()

    @contextmanager
    def holding_place(self, agent: Agent | None, promise: str = "") -> Iterator[None]:
        """For a call that the registry does not have."""
        self.withdraw(promise)
        self._places_held.append(agent)
        try:
            yield
        finally:
            self._places_held.remove(agent)

    def _promised(self) -> dict[str, tuple[Agent | None, float]]:
        return {name: each for name, each in self._promises.items() if each[1] > time.monotonic()}

    def _has_just_left(self, digest: str) -> bool:
        """Such a caller's work is still part of the load."""
        since = time.time() - LASTING_SECONDS
        return any(each.resume_digest == digest and each.seen_at > since for each in self._released)

    def _needs_inference(self, agent: Agent | None) -> bool:
        return agent is not None and not self._engines.is_bridged(agent)

    def _cascade_ages(self) -> list[float]:
        calls = (call for call in self._calls.values() if self._needs_inference(call.agent))
        arriving = [*self._places_held, *(agent for agent, _ in self._promised().values())]
        ages = [0.0 for agent in arriving if self._needs_inference(agent)]
        return ages + [time.time() - call.record.created_at for call in calls]
