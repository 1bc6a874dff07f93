"""Whether there is room for another call, so that those in progress stay smooth."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from weakref import WeakValueDictionary

from antiphon_agents import Agent
from antiphon_pipeline.scheduler import Scheduler

from ..engines import Engines
from ..keys import digest_of
from ..limits import Limits, no_room
from ..realtime.call import Call


class Capacity:
    def __init__(
        self, limits: Limits, calls: Mapping[str, Call], engines: Engines, scheduler: Scheduler
    ) -> None:
        self.is_draining = False
        self._limits, self._calls = limits, calls
        self._engines, self._scheduler = engines, scheduler
        self._places_held: list[Agent | None] = []
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def in_use(self) -> int:
        return len(self._calls) + len(self._places_held)

    @property
    def expected_load(self) -> float:
        """On the speech models, with one more call."""
        return self._scheduler.workload.expected([0, *self._cascade_ages()])

    async def until_unused(self) -> None:
        while self.in_use:
            await asyncio.sleep(0.1)

    def check(self, agent: Agent | None, resume_key: str | None = None) -> None:
        """Raises ApiError. With no agent, the call needs no inference."""
        if self.is_draining:
            raise no_room("draining", "server_restarting", "The server is restarting.")
        digest = resume_key and digest_of(resume_key)
        if digest and any(call.record.resume_digest == digest for call in self._calls.values()):
            return  # it takes that call's place
        if self.in_use >= self._limits.max_calls:
            raise no_room("max_calls", "server_busy", "The server has all the calls it can take.")
        if self._needs_inference(agent):
            too_busy = "server_busy", "The speech models are too busy."
            if self._scheduler.delay > self._limits.max_queue_seconds:
                raise no_room("max_queue_seconds", *too_busy)
            if self._cascade_ages() and self.expected_load > self._limits.max_load:
                raise no_room("max_load", *too_busy)

    def turn_of(self, resume_key: str | None) -> asyncio.Lock:
        """Callers with one key come in one at a time, or all would take the same place."""
        return self._turns.setdefault(resume_key, asyncio.Lock()) if resume_key else asyncio.Lock()

    @contextmanager
    def holding_place(self, agent: Agent | None) -> Iterator[None]:
        """For a call that the switchboard does not have."""
        self._places_held.append(agent)
        try:
            yield
        finally:
            self._places_held.remove(agent)

    def _needs_inference(self, agent: Agent | None) -> bool:
        return agent is not None and not self._engines.is_bridged(agent)

    def _cascade_ages(self) -> list[float]:
        calls = (call for call in self._calls.values() if self._needs_inference(call.agent))
        arriving = [0.0 for agent in self._places_held if self._needs_inference(agent)]
        return [time.time() - call.record.created_at for call in calls] + arriving
