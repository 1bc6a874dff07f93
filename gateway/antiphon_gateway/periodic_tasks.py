"""What every replica does again and again. Each task is safe when several do it at once."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from .background import Background
from .consultations.described import Described
from .errors import Json
from .tables import calls

if TYPE_CHECKING:
    from .gateway import Gateway

NOTICE_SECONDS = 1
TIDY_SECONDS = 60


class PeriodicTasks:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._running = gateway, Background()

    async def join_replicas(self) -> None:
        """Before the models load, which can take longer than the others would wait for a beat."""
        replicas = self._gateway.replicas
        await replicas.join()
        await self._gateway.call_log.note_lost(calls.c.replica == replicas.id)  # in a crash
        self._running.repeat(replicas.beat_seconds, self._beat)
        self._running.repeat(0.005, self._gateway.bus.carry)

    def begin(self) -> None:
        self._running.repeat(
            self._gateway.replicas.beat_seconds, self._gateway.consultation_service.take_over
        )
        self._running.repeat(NOTICE_SECONDS, self._send_webhooks)
        self._running.repeat(TIDY_SECONDS, self._tidy)

    async def stop(self) -> None:
        await self._running.stop()
        await self._gateway.webhooks.close()

    async def _tidy(self) -> None:
        gateway = self._gateway
        await gateway.runtime.threads.recover(gateway.store.deleted_at)
        await gateway.call_log.delete_recordings(calls.c.recorded_until < time.time())
        await gateway.auth.forget_expired()
        await gateway.phone.tickets.forget_expired()
        await gateway.bus.discard_undeliverable()
        if days := gateway.settings.retention_days:
            await gateway.eraser.erase_older_than(days)

    async def _beat(self) -> None:
        await self._gateway.replicas.beat()
        await self._gateway.call_log.note_alive(self._gateway.replicas.id)

    async def _send_webhooks(self) -> None:
        async def call(call_id: str) -> Json | None:
            record = await self._gateway.call_log.find(call_id)
            return record.describe() if record else None

        async def consultation(consultation_id: str) -> Json | None:
            found = await self._gateway.consultation_service.find(consultation_id)
            return Described.of(found).as_json() if found else None

        await self._gateway.webhooks.send_due({"call": call, "consultation": consultation})
