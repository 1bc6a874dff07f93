"""One run of a symposium: its phases, and the limits on them."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from ..errors import ModelError
from .effort import Effort
from .journal import PHASE, Journal
from .prompts import Prompts
from .records import Contribution, Phase, PhaseName, Progress, SymposiumResult, phase_label
from .report import FIELDS, latest_writeups, report_schema, review_rounds, sum_up
from .seat import Seat
from .stances import are_unanimous

if TYPE_CHECKING:
    from .symposium import Symposium

PHASE_SHAPE = TypeAdapter(Phase)
REVIEW_SHARE = 0.8
"""Reviews and revisions end at this share of the deadline or budget. The report needs the rest."""
GRACE_SECONDS = 60
OUT_OF_TIME = "The deadline came."
OUT_OF_TOKENS = "The token budget was spent."
TOO_SLOW = "The others went on without it."


class Run:
    def __init__(
        self,
        symposium: Symposium,
        task: str,
        notify: Callable[[Progress], Awaitable[None]],
        journal: Journal,
        state: Mapping[str, Any],
    ) -> None:
        self._symposium, self._task, self._notify, self._journal = symposium, task, notify, journal
        self._prompts = Prompts(task, symposium.max_words)
        room = replace(symposium.room, state=state)
        self._seats = [Seat(member, room) for member in symposium.members]
        tokens = room.max_output_tokens and room.max_output_tokens * len(FIELDS)
        self._organizer = Seat(symposium.organizer, replace(room, max_output_tokens=tokens))
        self._quorum = symposium.quorum or math.ceil(len(self._seats) / 2)
        self._grace = GRACE_SECONDS if symposium.grace is None else symposium.grace
        self._phases: list[Phase] = []
        self._efforts: list[Effort] = []
        self._shortfall: str | None = None

    async def result(self) -> SymposiumResult:
        first = await self._hold("answer", 0, dict.fromkeys(self._seats, self._prompts.answer()))
        if not (answers := first.texts):
            reasons = " ".join(f"{each.member}: {each.error}" for each in first.contributions)
            raise ModelError(f"No member of {self._symposium.name} answered. {reasons}")
        is_settled = len(answers) >= max(2, self._quorum) and are_unanimous(answers.values())
        if not (is_settled and self._symposium.early_finish):
            await self._deliberate()
        if self._has_room(1):
            reviews = (review_rounds(self._phases) or [{}])[-1]
            prompt = self._prompts.report(latest_writeups(self._phases), reviews)
            form = report_schema(self._symposium.max_words)
            await self._hold("report", 0, {self._organizer: prompt}, output=form)
        return sum_up(self._task, self._phases, self._shortfall)

    async def _deliberate(self) -> None:
        for number in range(1, self._symposium.revision_rounds + 1):
            writeups = latest_writeups(self._phases)
            reviewers = [seat for seat in self._seats if seat.reviews]
            if not (reviewers and self._has_room(REVIEW_SHARE)):
                return
            prompts = dict.fromkeys(reviewers, self._prompts.review(writeups))
            reviews = (await self._hold("review", number, prompts, REVIEW_SHARE)).texts
            if not (reviews and self._has_room(REVIEW_SHARE)):
                return
            revise = partial(self._prompts.revise, reviews=reviews)
            prompts = {seat: revise(seat.name, writeups[seat.name]) for seat in self._seats}
            await self._hold("revise", number, prompts, REVIEW_SHARE)

    async def _hold(
        self,
        name: PhaseName,
        number: int,
        prompts: Mapping[Seat, str],
        share: float = 1,
        output: Any = None,
    ) -> Phase:
        """A member that fails or is left behind takes no further part, but its write-up stands."""
        work = partial(self._sit, name, number, prompts, self._seconds_left(share), output)
        phase = await self._journal.once(PHASE + phase_label(name, number), PHASE_SHAPE, work)
        self._phases.append(phase)
        self._efforts = []
        errors = {each.member: each.error for each in phase.contributions if each.error}
        self._seats = [seat for seat in self._seats if seat.name not in errors]
        if OUT_OF_TIME in errors.values():
            self._fall_short(OUT_OF_TIME)
        elif len(phase.texts) < min(self._quorum, len(prompts)):
            reasons = " ".join(f"{member}: {error}" for member, error in errors.items())
            self._fall_short(f"Too few finished the phase {phase.label}. {reasons}")
        return phase

    async def _sit(
        self, name: PhaseName, number: int, prompts: Mapping[Seat, str], seconds: float, output: Any
    ) -> Phase:
        clock = asyncio.get_running_loop().time
        began, label = clock(), phase_label(name, number)
        efforts = {s: Effort(s, label, self._journal, self._has_budget) for s in prompts}
        self._efforts = list(efforts.values())
        tasks = [asyncio.create_task(efforts[s].make(text, output)) for s, text in prompts.items()]
        made: dict[str, Contribution] = {}
        until, reason = began + seconds, OUT_OF_TIME
        try:
            await self._notify(Progress(name, number))
            waiting = set(tasks)
            while waiting and clock() < until:
                timeout = None if until == math.inf else until - clock()
                done, waiting = await asyncio.wait(
                    waiting, timeout=timeout, return_when=asyncio.FIRST_COMPLETED
                )
                for contribution in (task.result() for task in tasks if task in done):
                    made[contribution.member] = contribution
                    await self._notify(Progress(name, number, contribution))
                if sum(not each.error for each in made.values()) >= self._quorum:
                    grace = max(self._grace, clock() - began)
                    until, reason = min((until, reason), (clock() + grace, TOO_SLOW))
        finally:
            for task in tasks:
                task.cancel()
        await asyncio.wait(tasks)
        for seat in (seat for seat in prompts if seat.name not in made):
            made[seat.name] = efforts[seat].outcome(error=reason)
            await self._notify(Progress(name, number, made[seat.name]))
        return Phase(name, number, clock() - began, tuple(made[seat.name] for seat in prompts))

    def _has_room(self, share: float) -> bool:
        if self._seconds_left(share) <= 0:
            self._fall_short(OUT_OF_TIME)
        elif not self._has_budget(share):
            self._fall_short(OUT_OF_TOKENS)
        else:
            return True
        return False

    def _seconds_left(self, share: float) -> float:
        """Only time spent working counts, so a run that is resumed has what it had left."""
        deadline = self._symposium.deadline or math.inf
        return deadline * share - sum(phase.seconds for phase in self._phases)

    def _has_budget(self, share: float = 1) -> bool:
        usages = [*(phase.usage for phase in self._phases), *(e.usage for e in self._efforts)]
        budget = self._symposium.token_budget or math.inf
        return sum(usage.tokens for usage in usages) < budget * share

    def _fall_short(self, reason: str) -> None:
        self._shortfall = self._shortfall or reason
