"""The real desk with no database and no DBOS, so that it runs on a virtual clock."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

from antiphon_agents.runtime import current_runtime
from antiphon_agents.symposium.journal import Journal
from antiphon_gateway.consultations.service import ConsultationService


class _Ledger:
    def __init__(self):
        self.rows = {}

    async def add(self, new):
        self.rows[new.id] = new

    async def find(self, key):
        return self.rows.get(key)

    async def advance(self, key, **changes):
        if not self.rows[key].is_open:
            return None
        self.rows[key] = replace(self.rows[key], **changes)
        return self.rows[key]

    async def note_progress(self, key, so_far):
        pass

    async def phases(self, key):
        return []

    def journal_of(self, key):
        return Journal()


class MemoryConsultations(ConsultationService):
    def __init__(self, thread):
        bus = SimpleNamespace(readers={}, post=lambda *_: asyncio.ensure_future(asyncio.sleep(0)))
        super().__init__([], current_runtime(), _Ledger(), bus)
        self._queue, self._thread, self._tasks = self, thread, []
        current_runtime().consultations = self

    async def start(self, inquiry):
        self.agents[inquiry.agent.name] = inquiry.agent
        return await super().start(inquiry)

    async def add(self, key, caller):
        self._tasks.append(asyncio.create_task(self._work_on(key)))

    async def _thread_of(self, consultation):
        return self._thread
