"""Working on the consultations that the queue gives to this process."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from antiphon_agents import Agent, AntiphonError, ConfigError, StorageError, Thread
from antiphon_agents.consulting.consultation import Consultation, ConsultationUpdate, Result
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.telling import as_messages
from antiphon_agents.errors import first_line
from antiphon_agents.knowledge.records import Recalled
from antiphon_agents.storage.write_queue import RETRY_SECONDS
from antiphon_agents.symposium.records import Progress

from .progress import ProgressPublisher
from .store import ConsultationStore

logger = logging.getLogger(__name__)

T = TypeVar("T")


class ConsultationWorker:
    def __init__(
        self,
        agents: Mapping[str, Agent],
        store: ConsultationStore,
        publisher: ProgressPublisher,
        thread_of: Callable[[Consultation], Awaitable[Thread | None]],
    ) -> None:
        self._agents, self._store, self._publisher = agents, store, publisher
        self._thread_of = thread_of
        self._running: dict[str, asyncio.Task[None]] = {}

    async def work_on(self, consultation_id: str) -> None:
        """Until it ends or is stopped. It comes twice if we were wrongly taken for dead."""
        if not (task := self._running.get(consultation_id)):
            task = self._running[consultation_id] = asyncio.create_task(
                self._conduct(consultation_id)
            )
            task.add_done_callback(lambda _: self._running.pop(consultation_id))
        await asyncio.wait([task])

    async def stop(self, consultation_id: str | None = None) -> None:
        """With no id, all of them."""
        tasks = [task for key, task in self._running.items() if consultation_id in (None, key)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _conduct(self, consultation_id: str) -> None:
        """One that has ended is announced and learned from too, since its worker may have died."""
        if ended := await _persist(consultation_id, partial(self._end, consultation_id)):
            await self._publisher.announce(ConsultationUpdate(ended))
            await _persist(consultation_id, partial(self._learn, ended))
            self._publisher.announce_settled(ended)

    async def _end(self, consultation_id: str) -> Consultation | None:
        """None if it has been cancelled or deleted."""
        if running := await self._store.advance(consultation_id, status="running"):
            await self._answer(running)
        ended = await self._store.find(consultation_id)
        return ended if ended and ended.status != "cancelled" else None

    async def _answer(self, consultation: Consultation) -> None:
        thread = await self._thread_of(consultation)
        outcome = await self._outcome(consultation, thread)
        if not (latest := await self._store.find(consultation.id)) or not latest.is_open:
            return  # on another replica, whose message has yet to come
        if thread:  # first, so that a crash cannot leave an answer out of its thread
            await record(replace(consultation, **outcome), thread)
        await self._store.advance(consultation.id, **outcome)

    async def _outcome(self, consultation: Consultation, thread: Thread | None) -> dict[str, Any]:
        try:
            return {"status": "completed", "result": await self._run(consultation, thread)}
        except StorageError:
            raise
        except Exception as error:
            is_a_bug = not isinstance(error, AntiphonError)
            logger.error(
                "The consultation %s failed: %s", consultation.id, error, exc_info=is_a_bug
            )
            return {"status": "failed", "error": first_line(error)}

    async def _run(self, consultation: Consultation, thread: Thread | None) -> Result:
        so_far: list[Progress] = []

        async def notify(progress: Progress) -> None:
            if not progress.contribution:
                so_far.clear()
                await self._store.advance(consultation.id, phase=progress.phase)
            so_far.append(progress)
            await self._store.note_progress(consultation.id, so_far)
            self._publisher.announce(ConsultationUpdate(consultation, progress))

        journal = self._store.journal_of(consultation.id)
        return await self._inquiry(consultation, thread).conduct(notify, journal)

    async def _learn(self, ended: Consultation) -> None:
        result, agent = ended.result, self._agents.get(ended.agent)
        can_learn = agent and agent.learn and ended.kind in agent.consults
        if not (can_learn and result) or ended.entry_id or isinstance(result, Recalled):
            return
        result = replace(result, phases=tuple(await self._store.phases(ended.id)))
        thread = await self._thread_of(ended)
        if entry_id := await self._inquiry(ended, thread).learn(result):
            await self._store.note_entry(ended.id, entry_id)
        if thread:
            await thread.save()

    def _inquiry(self, of: Consultation, thread: Thread | None) -> Inquiry:
        if not ((agent := self._agents.get(of.agent)) and of.kind in agent.consults):
            raise ConfigError(f"The agent {of.agent} no longer has a {of.kind}.")
        return Inquiry(agent, of.kind, of.question, of.background, thread, of.in_call, of.depth)


async def _persist(consultation_id: str, step: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await step()
        except StorageError as error:
            logger.warning("The consultation %s is waiting. %s", consultation_id, error)
            await asyncio.sleep(RETRY_SECONDS)


async def record(consultation: Consultation, thread: Thread) -> None:
    for message in () if consultation.is_open else as_messages(consultation):
        if not thread.find(message.id):
            thread.add(message)
    await thread.save()
