"""Phases in which several work at once, within a deadline and a budget. Each is kept when done."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from .journal import PHASE, Journal
from .member_runner import MemberRunner
from .metered_run import MeteredRun
from .records import Contribution, Phase, PhaseName, Progress, phase_label

PHASE_SHAPE = TypeAdapter(Phase)
OUT_OF_TIME = "The deadline came."
OUT_OF_TOKENS = "The token budget was spent."
TOO_SLOW = "The others went on without it."

Notify = Callable[[Progress], Awaitable[None]]


@dataclass(frozen=True)
class PhaseLimits:
    deadline: float | None
    token_budget: int | None
    grace: float
    """How long a quorum waits for the rest, at least."""


class PhaseRunner:
    def __init__(self, limits: PhaseLimits, quorum: int, notify: Notify, journal: Journal) -> None:
        self.quorum = quorum
        self.phases: list[Phase] = []
        self.shortfall: str | None = None
        self._limits, self._notify, self._journal = limits, notify, journal
        self._efforts: list[MeteredRun] = []

    async def hold(
        self,
        name: PhaseName,
        number: int,
        prompts: Mapping[MemberRunner, str],
        share: float = 1,
        output: Any = None,
    ) -> Phase:
        work = partial(self._sit, name, number, prompts, self._seconds_left(share), output)
        phase = await self._journal.once(PHASE + phase_label(name, number), PHASE_SHAPE, work)
        self.phases.append(phase)
        self._efforts = []
        errors = {each.member: each.error for each in phase.contributions if each.error}
        if OUT_OF_TIME in errors.values():
            self._fall_short(OUT_OF_TIME)
        elif len(phase.texts) < min(self.quorum, len(prompts)):
            reasons = " ".join(f"{member}: {error}" for member, error in errors.items())
            self._fall_short(f"Too few finished the phase {phase.label}. {reasons}")
        return phase

    async def _sit(
        self,
        name: PhaseName,
        number: int,
        prompts: Mapping[MemberRunner, str],
        seconds: float,
        output: Any,
    ) -> Phase:
        clock = asyncio.get_running_loop().time
        began, label = clock(), phase_label(name, number)
        efforts = {s: MeteredRun(s, label, self._journal, self._has_budget) for s in prompts}
        self._efforts = list(efforts.values())
        tasks = [asyncio.create_task(efforts[s].make(text, output)) for s, text in prompts.items()]
        made: dict[str, Contribution] = {}
        progress = partial(Progress, name, number, members=tuple(runner.name for runner in prompts))
        until, reason = began + seconds, OUT_OF_TIME
        try:
            await self._notify(progress())
            waiting = set(tasks)
            while waiting and clock() < until:
                timeout = None if until == math.inf else until - clock()
                done, waiting = await asyncio.wait(
                    waiting, timeout=timeout, return_when=asyncio.FIRST_COMPLETED
                )
                for contribution in (task.result() for task in tasks if task in done):
                    made[contribution.member] = contribution
                    await self._notify(progress(contribution))
                if sum(not each.error for each in made.values()) >= self.quorum:
                    grace = max(self._limits.grace, clock() - began)
                    until, reason = min((until, reason), (clock() + grace, TOO_SLOW))
        finally:
            for task in tasks:
                task.cancel()
        await asyncio.wait(tasks)
        for runner in (runner for runner in prompts if runner.name not in made):
            made[runner.name] = efforts[runner].outcome(error=reason)
            await self._notify(progress(made[runner.name]))
        return Phase(name, number, clock() - began, tuple(made[runner.name] for runner in prompts))

    def has_room(self, share: float) -> bool:
        if self._seconds_left(share) <= 0:
            self._fall_short(OUT_OF_TIME)
        elif not self._has_budget(share):
            self._fall_short(OUT_OF_TOKENS)
        else:
            return True
        return False

    def _seconds_left(self, share: float) -> float:
        """Only time spent working counts, so a run that is resumed has what it had left."""
        deadline = self._limits.deadline or math.inf
        return deadline * share - sum(phase.seconds for phase in self.phases)

    def _has_budget(self, share: float = 1) -> bool:
        usages = [*(phase.usage for phase in self.phases), *(e.usage for e in self._efforts)]
        budget = self._limits.token_budget or math.inf
        return sum(usage.tokens for usage in usages) < budget * share

    def _fall_short(self, reason: str) -> None:
        self.shortfall = self.shortfall or reason
