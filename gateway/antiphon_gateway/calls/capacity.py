"""Whether there is room for another call, so that those in progress stay smooth."""

import asyncio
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
        self._places_held = 0
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def in_use(self) -> int:
        return len(self._calls) + self._places_held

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
        needs_inference = agent and not self._engines.is_bridged(agent)
        if needs_inference and self._scheduler.delay > self._limits.max_queue_seconds:
            raise no_room("max_queue_seconds", "server_busy", "The speech models are too busy.")

    def turn_of(self, resume_key: str | None) -> asyncio.Lock:
        """Callers with one key come in one at a time, or all would take the same place."""
        return self._turns.setdefault(resume_key, asyncio.Lock()) if resume_key else asyncio.Lock()

    @contextmanager
    def holding_place(self) -> Iterator[None]:
        """For a call that the switchboard does not have."""
        self._places_held += 1
        try:
            yield
        finally:
            self._places_held -= 1
