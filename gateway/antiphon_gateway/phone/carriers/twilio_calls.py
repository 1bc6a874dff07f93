"""Calls that we make through Twilio."""

import asyncio
from dataclasses import asdict

import httpx2
from fastapi import APIRouter

from antiphon_agents.environment import variable
from antiphon_agents.errors import first_line

from ...errors import ApiError
from ..router import PendingCall
from ..steps import HangUp, Step, Steps
from ..webhooks import Webhook, add_webhook
from .twilio import Twilio

DEADLINE_SECONDS = 10
RING_SECONDS = 45
WAIT_SECONDS = 3600
"""Twilio queues an account's calls, and starts about one a second."""


class TwilioCalls:
    def __init__(self, twilio: Twilio, steps: Steps) -> None:
        self._twilio, self._steps, self._phone_router = twilio, steps, steps.phone_router
        self._account = variable("TWILIO_ACCOUNT_SID")

    @property
    def is_ready(self) -> bool:
        return bool(
            self._account and self._twilio.secret and self._phone_router.settings.public_url
        )

    def routes(self) -> APIRouter:
        router = APIRouter()
        add_webhook(router, self._twilio, self._steps, "/answered", self._answered)
        add_webhook(router, self._twilio, self._steps, "/ended", self._ended)
        return router

    async def dial(self, visit: PendingCall) -> None:
        settings, state = self._phone_router.settings, visit.state
        if not state["agent_number"]:
            message = "Give 'from', or give the agent phone_numbers."
            raise ApiError("missing_required_parameter", message, "from")
        await self._phone_router.reserve(visit, RING_SECONDS + DEADLINE_SECONDS)
        await self._steps.tickets.leave(f"outbound:{visit.id}", asdict(visit), WAIT_SECONDS)
        home = f"{settings.public_url}/phone/twilio"
        await self._create_call(
            To=state["caller_number"],
            From=state["agent_number"],
            Url=f"{home}/answered?call={visit.id}",
            StatusCallback=f"{home}/ended?call={visit.id}",
            Timeout=str(RING_SECONDS),
        )

    async def _create_call(self, **form: str) -> None:
        url = f"{self._phone_router.settings.twilio_api_url}/2010-04-01/Accounts/{self._account}"
        try:
            async with await asyncio.to_thread(
                httpx2.AsyncClient, timeout=DEADLINE_SECONDS
            ) as http:
                credentials = self._account, self._twilio.secret
                response = await http.post(f"{url}/Calls.json", data=form, auth=credentials)
            if response.is_success:
                return
            reason = f"{response.status_code} {response.text[:300]}"
        except httpx2.HTTPError as error:
            reason = first_line(error)
        raise ApiError("carrier_failed", f"Twilio did not make the call: {reason}", status=502)

    async def _take_visit(self, webhook: Webhook) -> PendingCall | None:
        key = f"outbound:{httpx2.URL(webhook.url).params.get('call')}"
        content = await self._steps.tickets.take(key)
        return PendingCall(**content) if content else None

    async def _answered(self, webhook: Webhook) -> Step:
        if not (visit := await self._take_visit(webhook)):
            return HangUp()
        await self._phone_router.note_status(visit, "answered")
        return await self._steps.answer(visit, self._twilio.call_key(webhook))

    async def _ended(self, webhook: Webhook) -> Step:
        """A visit that is still waiting was never answered."""
        if visit := await self._take_visit(webhook):
            self._phone_router.release(visit)
            status = webhook.form.get("CallStatus", "")
            known = status if status in ("busy", "no-answer") else "failed"
            await self._phone_router.note_status(visit, known)
        return HangUp()
