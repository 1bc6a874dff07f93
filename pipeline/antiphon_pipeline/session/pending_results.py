"""The panel's answers that a caller has yet to hear."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Mapping

from antiphon_agents import StorageError, Thread
from antiphon_agents.consulting.consultation import (
    Consultation,
    ConsultationUpdate,
    awaited,
    awaited_ids,
    stop_awaiting,
)
from antiphon_agents.consulting.telling import announcement
from antiphon_agents.runtime import current_runtime

from .events import Emit

logger = logging.getLogger(__name__)

GAP_SECONDS = 1.0
GAP_FOR_AN_ANSWER_SECONDS = 4.0
MOST_OFFERS = 3
"""A caller who cuts it off this often does not want it. It is still in the thread."""


class PendingResults:
    def __init__(self, thread: Thread, emit: Emit, on_arrival: Callable[[], None]) -> None:
        self._thread, self._emit, self._on_arrival = thread, emit, on_arrival
        self._ended: dict[str, Consultation] = {}
        self._asked_in_call: list[str] = []
        self._offers = Counter[str]()

    @property
    def is_expected(self) -> bool:
        return bool(awaited_ids(self._thread))

    @property
    def next(self) -> Consultation | None:
        untold = awaited_ids(self._thread)
        return next((each for each in self._ended.values() if each.id in untold), None)

    @property
    def gap_seconds(self) -> float:
        """Longer after a question of ours, or while a client may be about to ask for a reply."""
        said = [m for m in self._thread.messages[-8:] if m.text or (m.tool_call and not m.name)]
        if said and (said[-1].role == "user" or said[-1].tool_call or "?" in said[-1].text[-2:]):
            return GAP_FOR_AN_ANSWER_SECONDS
        return GAP_SECONDS

    async def follow(self) -> None:
        """For as long as the call lasts."""
        if not (consultation_service := current_runtime().consultations):
            return
        with consultation_service.watching(self._thread.id, self._take):
            try:
                for consultation in await awaited(self._thread, consultation_service):
                    self._keep(consultation)
            except StorageError as error:
                logger.warning("The panel's answers wait for the next call. %s", error)
            await asyncio.Event().wait()

    def words(self, consultation: Consultation, phrases: Mapping[str, str]) -> str:
        is_obvious = self._asked_in_call[-1:] == [consultation.id]
        again = consultation.id in self._offers
        return announcement(consultation, phrases, again=again, remind=not is_obvious)

    def note_offer(self, consultation: Consultation, *, was_heard: bool) -> None:
        self._offers[consultation.id] += 1
        if was_heard or self._offers[consultation.id] == MOST_OFFERS:
            stop_awaiting(self._thread, consultation.id)

    def _take(self, update: ConsultationUpdate) -> None:
        self._emit(update)
        if update.consultation.is_open and not update.progress:
            self._asked_in_call.append(update.consultation.id)
        self._keep(update.consultation)

    def _keep(self, consultation: Consultation) -> None:
        if not consultation.is_open:
            self._ended[consultation.id] = consultation
            self._on_arrival()
