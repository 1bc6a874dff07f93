"""Starting, following and ending consultations, whichever replica works on them."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from antiphon_agents import Agent, InputError, Thread
from antiphon_agents.consulting.consultation import (
    AWAITED,
    Consultation,
    ConsultationUpdate,
    stop_awaiting,
)
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.preparing import follow_documents, load_consultants, open_documents
from antiphon_agents.messages import new_id
from antiphon_agents.runtime import Runtime
from antiphon_agents.symposium.phase_runner import Notify
from antiphon_agents.thread import Threads

from ..background import Background
from ..replicas.message_bus import MessageBus
from ..settings import Settings
from .progress import ProgressPublisher
from .store import ConsultationStore
from .worker import ConsultationWorker, record

if TYPE_CHECKING:
    from .queue import DurableQueue

logger = logging.getLogger(__name__)

LEARNING_SECONDS = 120
DOCUMENT_CHECK_SECONDS = 5


class ConsultationService:
    def __init__(
        self, agents: Sequence[Agent], runtime: Runtime, store: ConsultationStore, bus: MessageBus
    ) -> None:
        self.agents = {agent.name: agent for agent in agents}
        self.store, self._runtime, self._bus = store, runtime, bus
        self._publisher = ProgressPublisher(bus, self._catch_up)
        self._worker = ConsultationWorker(self.agents, store, self._publisher, self._thread_of)
        self._queue: DurableQueue | None = None
        self._checks = Background()
        self.find, self.watching = store.find, self._publisher.watching

    async def open(self, settings: Settings, database_url: str) -> None:
        await open_documents(self.agents.values())
        readers = [agent for agent in self.agents.values() if "search_documents" in agent.toolbox]
        if readers:
            self._checks.repeat(DOCUMENT_CHECK_SECONDS, partial(follow_documents, readers))
        if not any(agent.consults for agent in self.agents.values()):
            return
        for agent in self.agents.values() if settings.run_consultations else ():
            await load_consultants(agent)
        module = await anyio.to_thread.run_sync(import_module, f"{__package__}.queue")
        self._queue = queue = module.DurableQueue(self._work_on)
        await queue.open(database_url, settings, self._bus.replicas.id)

    async def close(self) -> None:
        queue, self._queue = self._queue, None
        await self._checks.stop()
        await self._worker.stop()
        if queue:
            await queue.close()

    async def take_over(self) -> None:
        """From replicas that died while they worked on one, or before they had queued it."""
        if not (queue := self._queue):
            return
        still_open, unfinished = await self.store.still_open(), await queue.unfinished()
        for dead in {*filter(None, unfinished.values())} - await self._bus.replicas.alive():
            logger.warning("Taking over the consultations of %s, which has gone.", dead)
            await queue.take_from(dead)
        for consultation in still_open:
            if consultation.id not in unfinished:
                await self._enqueue(consultation)

    async def start(self, inquiry: Inquiry) -> Consultation:
        agent, thread = inquiry.agent, inquiry.thread
        if not (
            self._queue and self.agents.get(agent.name) is agent and inquiry.kind in agent.consults
        ):
            raise InputError(
                f"The agent {agent.name} had no {inquiry.kind} when the gateway started."
            )
        about = (
            agent.name,
            thread.id if thread else None,
            inquiry.question.strip(),
            inquiry.background,
        )
        # The queue orders those of one second by id, where SQLite keeps no finer time.
        key = new_id(f"cons_{time.time_ns():x}")
        new = Consultation(
            key, *about, inquiry.in_call, time.time(), kind=inquiry.kind, depth=inquiry.depth
        )
        if recalled := await inquiry.recall():
            new = replace(new, status="completed", result=recalled, entry_id=recalled.entry_id)
        if thread and thread.is_deleted:  # storing the consultation would bring it back
            raise InputError("This thread has been deleted, so it can have no consultation.")
        await self.store.add(new)
        if thread and not (recalled and inquiry.in_call):  # where the tool that asked tells it
            thread.notes[AWAITED + key] = True
            await record(new, thread)
        self._publisher.announce(ConsultationUpdate(new))
        if new.is_open:
            await self._enqueue(new)
        return new

    async def follow(self, started: Consultation, notify: Notify) -> Consultation:
        """Until it has ended and been learned from. It is cancelled if its follower is."""
        updates: asyncio.Queue[ConsultationUpdate] = asyncio.Queue()  # bounded by its phases
        settled = self._publisher.settled(started.id)
        try:
            with self.watching(started.id, lambda update: updates.put_nowait(update)):
                latest = await self.find(started.id) or started
                while latest.is_open:
                    latest = (update := await updates.get()).consultation
                    if update.progress:
                        await notify(update.progress)
            if started.is_open and latest.status == "completed":
                with suppress(TimeoutError):
                    async with asyncio.timeout(LEARNING_SECONDS):
                        await settled.wait()
        except asyncio.CancelledError:
            with anyio.CancelScope(shield=True):
                await self.cancel(started.id)
            raise
        return await self.find(started.id) or latest

    async def cancel(self, consultation_id: str) -> None:
        if cancelled := await self.store.advance(consultation_id, status="cancelled"):
            await self._worker.stop(consultation_id)
            if thread := await self._thread_of(cancelled):
                stop_awaiting(thread, consultation_id)
                await thread.save()
            self._publisher.announce(ConsultationUpdate(cancelled))

    async def delete(self, which: Any) -> None:
        """What they taught is deleted with their threads, by the database."""
        while ids := await self.store.ids(which):
            for consultation_id in ids:
                await self._worker.stop(consultation_id)  # which may still be learning
            if self._queue:
                await self._queue.delete(ids)
            await self.store.delete(ids)

    async def delete_knowledge(self, thread_ids: Sequence[str]) -> None:
        await (await self._runtime.knowledge()).entries.delete_of_threads(thread_ids)

    async def _enqueue(self, consultation: Consultation) -> None:
        if self._queue:
            await self._queue.add(consultation.id, consultation.thread_id or consultation.id)

    async def _work_on(self, consultation_id: str) -> None:
        """It ends by being cancelled only when the gateway stops."""
        self._runtime.activate()
        if self._queue:
            await self._worker.work_on(consultation_id)
        if not self._queue:
            raise asyncio.CancelledError

    async def _catch_up(self, consultation: Consultation) -> None:
        if consultation.status == "cancelled":
            await self._worker.stop(consultation.id)
        if consultation.thread_id:
            await self._threads_of(consultation).refresh(consultation.thread_id)

    async def _thread_of(self, consultation: Consultation) -> Thread | None:
        threads = self._threads_of(consultation)
        return await threads.open(consultation.thread_id) if consultation.thread_id else None

    def _threads_of(self, consultation: Consultation) -> Threads:
        agent = self.agents.get(consultation.agent)
        return self._runtime.threads_in(agent.store if agent else None)
