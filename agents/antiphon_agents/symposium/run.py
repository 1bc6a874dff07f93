"""One run of a symposium: which phases it holds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import ModelError
from .journal import Journal
from .member_runner import MemberRunner
from .phase_runner import Notify, PhaseLimits, PhaseRunner
from .prompts import Prompts
from .records import Phase, PhaseName, SymposiumResult
from .report import FIELDS, latest_writeups, report_schema, review_rounds, sum_up
from .stances import are_unanimous

if TYPE_CHECKING:
    from .symposium import Symposium

REVIEW_SHARE = 0.8
"""Reviews and revisions end at this share of the deadline or budget. The report needs the rest."""
GRACE_SECONDS = 60


class SymposiumRun:
    def __init__(
        self,
        symposium: Symposium,
        task: str,
        notify: Notify,
        journal: Journal,
        state: Mapping[str, Any],
    ) -> None:
        self._symposium, self._task = symposium, task
        self._prompts = Prompts(task, symposium.max_words)
        room = replace(symposium.room, state=state)
        self._runners = [MemberRunner(member, room) for member in symposium.members]
        tokens = room.max_output_tokens and room.max_output_tokens * len(FIELDS)
        self._organizer = MemberRunner(symposium.organizer, replace(room, max_output_tokens=tokens))
        self._quorum = symposium.quorum or math.ceil(len(self._runners) / 2)
        grace = GRACE_SECONDS if symposium.grace is None else symposium.grace
        limits = PhaseLimits(symposium.deadline, symposium.token_budget, grace)
        self._phase_runner = PhaseRunner(limits, self._quorum, notify, journal)
        self._phases, self._has_room = self._phase_runner.phases, self._phase_runner.has_room

    async def result(self) -> SymposiumResult:
        first = await self._hold("answer", 0, dict.fromkeys(self._runners, self._prompts.answer()))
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
            await self._phase_runner.hold("report", 0, {self._organizer: prompt}, output=form)
        return sum_up(self._task, self._phases, self._phase_runner.shortfall)

    async def _deliberate(self) -> None:
        for number in range(1, self._symposium.revision_rounds + 1):
            writeups = latest_writeups(self._phases)
            reviewers = [runner for runner in self._runners if runner.reviews]
            if not (reviewers and self._has_room(REVIEW_SHARE)):
                return
            prompts = dict.fromkeys(reviewers, self._prompts.review(writeups))
            reviews = (await self._hold("review", number, prompts, REVIEW_SHARE)).texts
            if not (reviews and self._has_room(REVIEW_SHARE)):
                return
            revise = partial(self._prompts.revise, reviews=reviews)
            prompts = {
                runner: revise(runner.name, writeups[runner.name]) for runner in self._runners
            }
            await self._hold("revise", number, prompts, REVIEW_SHARE)

    async def _hold(
        self, name: PhaseName, number: int, prompts: Mapping[MemberRunner, str], share: float = 1
    ) -> Phase:
        """A member that fails or is left behind takes no further part, but its write-up stands."""
        phase = await self._phase_runner.hold(name, number, prompts, share)
        failed = {each.member for each in phase.contributions if each.error}
        self._runners = [runner for runner in self._runners if runner.name not in failed]
        return phase
