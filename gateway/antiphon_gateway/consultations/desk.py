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

from antiphon_agents import Agent, AntiphonError, ConfigError, InputError, StorageError, Thread
from antiphon_agents.consulting.consultation import (
    AWAITED,
    Consultation,
    ConsultationUpdate,
    Result,
    stop_awaiting,
)
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.consulting.preparing import load_consultants, open_documents
from antiphon_agents.consulting.telling import as_messages
from antiphon_agents.errors import first_line
from antiphon_agents.messages import new_id
from antiphon_agents.runtime import Runtime
from antiphon_agents.storage.database import Database
from antiphon_agents.symposium.proceedings import Notify
from antiphon_agents.symposium.records import Progress
from antiphon_agents.thread import RETRY_SECONDS

from ..settings import Settings
from .ledger import MOST_OPEN, Ledger

if TYPE_CHECKING:
    from .queue import DurableQueue

logger = logging.getLogger(__name__)

Listener = Callable[[ConsultationUpdate], None]


class Desk:
    def __init__(self, agents: Sequence[Agent], runtime: Runtime, database: Database) -> None:
        self.agents = {agent.name: agent for agent in agents}
        self.ledger = Ledger(database)
        self._runtime, self._database = runtime, database
        self._queue: DurableQueue | None = None
        self._running: dict[str, asyncio.Task[Any]] = {}
        self._listeners: dict[Listener, str] = {}

    async def open(self, settings: Settings) -> None:
        await open_documents(self.agents.values())
        if not any(agent.consults for agent in self.agents.values()):
            return
        for agent in self.agents.values():
            await load_consultants(agent)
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
        await self.ledger.add(new)
        if thread and not (recalled and inquiry.in_call):  # where the tool that asked tells it
            thread.notes[AWAITED + key] = True
            await self._record(new, thread)
        self._tell(ConsultationUpdate(new))
        if new.is_open:
            await self._enqueue(new)
        return new

    async def follow(self, started: Consultation, notify: Notify) -> Consultation:
        """Until it has ended and been learned from. It is cancelled if its follower is."""
        updates: asyncio.Queue[ConsultationUpdate] = asyncio.Queue()  # bounded by its phases
        try:
            with self.watching(started.id, lambda update: updates.put_nowait(update)):
                latest = await self.find(started.id) or started
                while latest.is_open:
                    latest = (update := await updates.get()).consultation
                    if update.progress:
                        await notify(update.progress)
                if learning := self._running.get(started.id):
                    await asyncio.wait([learning])
        except asyncio.CancelledError:
            with anyio.CancelScope(shield=True):
                await self.cancel(started.id)
            raise
        return await self.find(started.id) or latest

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
    def watching(self, key: str, listener: Listener) -> Iterator[None]:
        """`key` is the id of a thread or of a consultation."""
        self._listeners[listener] = key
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
            await self._record(replace(consultation, **outcome), thread)
        if ended := await self.ledger.advance(consultation_id, **outcome):
            self._tell(ConsultationUpdate(ended))
            if (result := outcome.get("result")) and (
                entry_id := await self._inquiry(ended, thread).learn(result)
            ):
                await self.ledger.note_entry(consultation_id, entry_id)

    async def _record(self, consultation: Consultation, thread: Thread) -> None:
        for message in () if consultation.is_open else as_messages(consultation):
            if not thread.find(message.id):
                thread.add(message)
        await thread.save()

    async def _run(self, consultation: Consultation, thread: Thread | None) -> Result:
        so_far: list[Progress] = []

        async def notify(progress: Progress) -> None:
            if not progress.contribution:
                so_far.clear()
                await self.ledger.advance(consultation.id, phase=progress.phase)
            so_far.append(progress)
            await self.ledger.note_progress(consultation.id, so_far)
            self._tell(ConsultationUpdate(consultation, progress))

        journal = self.ledger.journal_of(consultation.id)
        return await self._inquiry(consultation, thread).conduct(notify, journal)

    def _inquiry(self, of: Consultation, thread: Thread | None) -> Inquiry:
        if not ((agent := self.agents.get(of.agent)) and of.kind in agent.consults):
            raise ConfigError(f"The agent {of.agent} no longer has a {of.kind}.")
        return Inquiry(agent, of.kind, of.question, of.background, thread, of.in_call, of.depth)

    async def _thread_of(self, consultation: Consultation) -> Thread | None:
        agent = self.agents.get(consultation.agent)
        threads = self._runtime.threads_in(agent.store if agent else None)
        return await threads.open(consultation.thread_id) if consultation.thread_id else None

    def _tell(self, update: ConsultationUpdate) -> None:
        for listener, key in list(self._listeners.items()):
            if key in (update.consultation.thread_id, update.consultation.id):
                listener(update)
