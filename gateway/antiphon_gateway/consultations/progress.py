"""Telling those who wait for a consultation, on this replica and on the others."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from weakref import WeakValueDictionary

from prometheus_client import Counter
from pydantic import TypeAdapter

from antiphon_agents.consulting.consultation import Consultation, ConsultationUpdate

from ..errors import Json
from ..replicas.message_bus import MessageBus
from .store import CONSULTATION

UPDATE = TypeAdapter(ConsultationUpdate)

Listener = Callable[[ConsultationUpdate], None]

ended = Counter("antiphon_consultations", "Those that have ended.", ["kind", "status"])


class ProgressPublisher:
    def __init__(
        self, bus: MessageBus, catch_up: Callable[[Consultation], Awaitable[None]]
    ) -> None:
        """`catch_up` takes in what another replica has done, before anyone here is told of it."""
        self._bus, self._catch_up = bus, catch_up
        self._listeners: dict[Listener, str] = {}
        self._settling: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        bus.readers["consultation.update"] = self._read_update
        bus.readers["consultation.settled"] = self._read_settled

    @contextmanager
    def watching(self, key: str, listener: Listener) -> Iterator[None]:
        """`key` is the id of a thread or of a consultation."""
        self._listeners[listener] = key
        try:
            yield
        finally:
            del self._listeners[listener]

    def settled(self, consultation_id: str) -> asyncio.Event:
        """Set when it has been learned from. Ask before that, and hold on to it."""
        return self._settling.setdefault(consultation_id, asyncio.Event())

    def announce(self, update: ConsultationUpdate) -> Awaitable[object]:
        if not update.consultation.is_open:
            ended.labels(update.consultation.kind, update.consultation.status).inc()
        self._tell(update)
        return self._bus.post("consultation.update", UPDATE.dump_python(update, mode="json"))

    def announce_settled(self, consultation: Consultation) -> None:
        self.settled(consultation.id).set()
        # It may be posted after its thread is deleted, so it holds nobody's words.
        brief = replace(consultation, question="", background="", result=None)
        self._bus.post("consultation.settled", CONSULTATION.dump_python(brief, mode="json"))

    async def _read_update(self, bus_message: Json) -> None:
        if not (update := UPDATE.validate_python(bus_message)).progress:
            await self._catch_up(update.consultation)
        self._tell(update)

    async def _read_settled(self, bus_message: Json) -> None:
        await self._catch_up(consultation := CONSULTATION.validate_python(bus_message))
        self.settled(consultation.id).set()

    def _tell(self, update: ConsultationUpdate) -> None:
        for listener, key in list(self._listeners.items()):
            if key in (update.consultation.thread_id, update.consultation.id):
                listener(update)
