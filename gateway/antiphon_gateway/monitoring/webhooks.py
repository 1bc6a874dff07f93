"""The operator's webhook, signed by the Standard Webhooks scheme.

A delivery is stored with its call or consultation, so it is sent even if their replica dies.
"""

import asyncio
import base64
import hmac
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

import anyio.to_thread
import httpx2
import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.ext.asyncio import AsyncConnection

from antiphon_agents.consulting.consultation import OPEN
from antiphon_agents.storage.database import Database, insert_into

from ..errors import Json
from ..setting_types import signing_key
from ..settings import Settings
from ..tables import calls, consultations, pending_webhooks

logger = logging.getLogger(__name__)

DEADLINE_SECONDS = 10
RETRY_SECONDS = (15, 60, 300, 1800, 7200, 21_600, 57_600)
"""After each attempt. The first outlasts an attempt, so no two replicas send one at once."""
AT_ONCE = 50

Kind = Literal["call", "consultation"]
Describe = Callable[[str], Awaitable[Json | None]]


class WebhookOutbox:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._url = database, settings.webhook_url
        secret = settings.webhook_secret
        self._key = signing_key(secret.get_secret_value()) if secret else b""
        self._http: httpx2.AsyncClient | None = None

    async def expect(self, connection: AsyncConnection, kind: Kind, subject_id: str) -> None:
        if self._url:
            row = {"subject_id": subject_id, "kind": kind, "due_at": time.time(), "attempts": 0}
            await connection.execute(
                insert_into(connection, pending_webhooks).values(row).on_conflict_do_nothing()
            )

    async def send_due(self, describers: Mapping[Kind, Describe]) -> None:
        while self._url and (claimed := await self._claim()):
            self._http = self._http or await anyio.to_thread.run_sync(httpx2.AsyncClient)
            await asyncio.gather(*(self._send(row, describers[row.kind]) for row in claimed))

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    async def _claim(self) -> list[Any]:
        subject, now = pending_webhooks.c.subject_id, time.time()
        due = pending_webhooks.select().where(
            pending_webhooks.c.due_at <= now,
            ~sa.exists().where(calls.c.id == subject, calls.c.outcome.is_(None)),
            ~sa.exists().where(consultations.c.id == subject, consultations.c.status.in_(OPEN)),
        )
        due = (
            due.order_by(pending_webhooks.c.due_at).limit(AT_ONCE).with_for_update(skip_locked=True)
        )
        async with self._database.transaction() as connection:
            for row in (rows := list(await connection.execute(due))):
                pause = RETRY_SECONDS[min(row.attempts, len(RETRY_SECONDS) - 1)]
                later = {"due_at": now + pause, "attempts": row.attempts + 1}
                await connection.execute(
                    pending_webhooks.update().where(subject == row.subject_id).values(later)
                )
        return rows

    async def _send(self, row: Any, describe: Describe) -> None:
        subject = await describe(row.subject_id)  # None once it has been deleted
        if subject and (problem := await self._post(row.kind, subject)):
            will_retry = row.attempts < len(RETRY_SECONDS)
            then = "It is tried again later." if will_retry else "That was the last attempt."
            logger.warning("The webhook for %s failed: %s. %s", row.subject_id, problem, then)
            if will_retry:
                return
        async with self._database.transaction() as connection:
            await connection.execute(pending_webhooks.delete().filter_by(subject_id=row.subject_id))

    async def _post(self, kind: Kind, subject: Json) -> str | None:
        """What went wrong, without the URL, which may hold a token."""
        assert self._http
        now, name = datetime.now(UTC), f"msg_{subject['id']}"
        body = to_json({"type": f"{kind}.ended", "timestamp": now, "data": subject})
        stamp = str(int(now.timestamp()))
        signature = hmac.digest(self._key, f"{name}.{stamp}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": stamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        request = self._http.stream(
            "POST", str(self._url), content=body, headers=headers, timeout=None
        )
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), request as response:
                return None if response.is_success else f"status {response.status_code}"
        except (httpx2.HTTPError, TimeoutError) as error:
            return type(error).__name__
