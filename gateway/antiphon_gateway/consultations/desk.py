"""Starting, running and ending consultations, and telling those who wait for them."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from antiphon_agents import Agent, AntiphonError, ConfigError, StorageError, SymposiumResult, Thread
from antiphon_agents.consulting.consultation import (
    AWAITED,
    Consultation,
    ConsultationUpdate,
    as_task,
    stop_awaiting,
)
from antiphon_agents.consulting.telling import as_messages
from antiphon_agents.errors import first_line
from antiphon_agents.messages import new_id
from antiphon_agents.runtime import Runtime
from antiphon_agents.storage.database import Database
from antiphon_agents.symposium.records import Progress
from antiphon_agents.symposium.run import Run
from antiphon_agents.symposium.symposium import as_consulted_by, load_models, read_task
from antiphon_agents.thread import RETRY_SECONDS

from ..settings import Settings
from .ledger import MOST_OPEN, Ledger

if TYPE_CHECKING:
    from .queue import DurableQueue

logger = logging.getLogger(__name__)

Listener = Callable[[ConsultationUpdate], None]


class Desk:
    def __init__(self, agents: Sequence[Agent], runtime: Runtime, database: Database) -> None:
        self.agents = {agent.name: agent for agent in agents if agent.symposium}
        self.ledger = Ledger(database)
        self._runtime, self._database = runtime, database
        self._queue: DurableQueue | None = None
        self._running: dict[str, asyncio.Task[Any]] = {}
        self._listeners: dict[Listener, str] = {}

    async def open(self, settings: Settings) -> None:
        if not self.agents:
            return
        for agent in self.agents.values():
            await load_models(as_consulted_by(agent, in_call=True))
        module = await anyio.to_thread.run_sync(import_module, f"{__package__}.queue")
        self._queue = queue = module.DurableQueue(self._work_on)
        caps = settings.consultations, settings.consultations_per_caller
        await queue.open(self._database.plain_url, *caps)
        for consultation in await self.ledger.still_open():  # a crash may have come in between
            await self._enqueue(consultation)

    async def close(self) -> None:
        queue, self._queue = self._queue, None
        await self._stop(*self._running)
        if queue:
            await queue.close()

    async def start(
        self, agent: Agent, thread: Thread | None, question: str, background: str, *, in_call: bool
    ) -> Consultation:
        if self.agents.get(agent.name) is not agent:
            raise ConfigError(f"The agent {agent.name} had no symposium when the gateway started.")
        read_task(as_task(read_task(question), background))
        about = agent.name, thread.id if thread else None, question.strip(), background
        # The queue orders those of one second by id, where SQLite keeps no finer time.
        key = new_id(f"cons_{time.time_ns():x}")
        consultation = Consultation(key, *about, in_call, time.time())
        await self.ledger.add(consultation)
        if thread:
            thread.notes[AWAITED + consultation.id] = True
            await thread.save()
        self._tell(ConsultationUpdate(consultation))
        await self._enqueue(consultation)
        return consultation

    async def find(self, consultation_id: str) -> Consultation | None:
        return await self.ledger.find(consultation_id)

    async def cancel(self, consultation_id: str) -> None:
        if cancelled := await self.ledger.advance(consultation_id, status="cancelled"):
            await self._stop(consultation_id)
            if thread := await self._thread_of(cancelled):
                stop_awaiting(thread, consultation_id)
            self._tell(ConsultationUpdate(cancelled))

    async def forget_thread(self, thread_id: str) -> None:
        for consultation in await self.ledger.page(MOST_OPEN, None, thread_id=thread_id):
            await self.cancel(consultation.id)
        await self.ledger.delete_of_thread(thread_id)

    @contextmanager
    def watching(self, thread_id: str, listener: Listener) -> Iterator[None]:
        self._listeners[listener] = thread_id
        try:
            yield
        finally:
            del self._listeners[listener]

    async def _enqueue(self, consultation: Consultation) -> None:
        if self._queue:
            await self._queue.add(consultation.id, consultation.thread_id or consultation.id)

    async def _stop(self, *ids: str) -> None:
        tasks = [self._running[each] for each in ids if each in self._running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _work_on(self, consultation_id: str) -> None:
        """It ends by being cancelled only when the gateway stops."""
        self._runtime.activate()
        if self._queue:
            self._running[consultation_id] = asyncio.create_task(self._persist(consultation_id))
            await asyncio.wait([self._running[consultation_id]])
            del self._running[consultation_id]
        if not self._queue:
            raise asyncio.CancelledError

    async def _persist(self, consultation_id: str) -> None:
        while True:
            try:
                return await self._conduct(consultation_id)
            except StorageError as error:
                logger.warning("The consultation %s is waiting. %s", consultation_id, error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _conduct(self, consultation_id: str) -> None:
        if not (consultation := await self.ledger.advance(consultation_id, status="running")):
            return
        thread = await self._thread_of(consultation)
        outcome: dict[str, Any]
        try:
            outcome = {"status": "completed", "result": await self._run(consultation, thread)}
        except StorageError:
            raise
        except Exception as error:
            is_a_bug = not isinstance(error, AntiphonError)
            logger.error(
                "The consultation %s failed: %s", consultation_id, error, exc_info=is_a_bug
            )
            outcome = {"status": "failed", "error": first_line(error)}
        if thread:  # first, so that a crash cannot leave an answer out of its thread
            for message in as_messages(replace(consultation, **outcome)):
                if not thread.find(message.id):
                    thread.add(message)
            await thread.save()
        if ended := await self.ledger.advance(consultation_id, **outcome):
            self._tell(ConsultationUpdate(ended))

    async def _run(self, consultation: Consultation, thread: Thread | None) -> SymposiumResult:
        async def notify(progress: Progress) -> None:
            if not progress.contribution:
                await self.ledger.advance(consultation.id, phase=progress.phase)
            self._tell(ConsultationUpdate(consultation, progress))

        if not (agent := self.agents.get(consultation.agent)):
            raise ConfigError(f"The agent {consultation.agent} no longer has a symposium.")
        symposium = as_consulted_by(agent, in_call=consultation.in_call)
        task = as_task(consultation.question, consultation.background)
        journal, state = self.ledger.journal_of(consultation.id), thread.state if thread else {}
        return await Run(symposium, task, notify, journal, state).result()

    async def _thread_of(self, consultation: Consultation) -> Thread | None:
        agent = self.agents.get(consultation.agent)
        threads = self._runtime.threads_in(agent.store if agent else None)
        return await threads.open(consultation.thread_id) if consultation.thread_id else None

    def _tell(self, update: ConsultationUpdate) -> None:
        for listener, thread_id in list(self._listeners.items()):
            if thread_id == update.consultation.thread_id:
                listener(update)
