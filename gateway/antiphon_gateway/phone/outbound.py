"""Calling somebody: POST /api/v1/calls."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from pydantic import AfterValidator, Field

from antiphon_agents.messages import new_id
from antiphon_agents.phone import plain_number

from ..bodies import read_body
from ..errors import ApiError, Json
from ..realtime.shapes import Id, Shape
from .router import Busy, PendingCall, PhoneRouter

Dialler = Callable[[PendingCall], Awaitable[None]]
"""Starts a call, and leaves it ringing."""

NEEDS = {
    "twilio": "TWILIO_ACCOUNT_SID, TWILIO_AUTH_TOKEN and ANTIPHON_PUBLIC_URL",
    "sip": "ANTIPHON_SIP_TRUNK",
}


def _number(written: str) -> str:
    if not re.fullmatch(r"\+?[0-9]{2,20}", number := plain_number(written)):
        raise ValueError("it should be a phone number, such as +15550100")
    return number


Number = Annotated[str, AfterValidator(_number)]


class CallRequest(Shape):
    to: Number
    from_: Number | None = Field(None, alias="from")
    agent: str | None = None
    via: Literal["twilio", "sip"] | None = None
    greeting: str | None = Field(None, max_length=2000)
    instructions: str = ""
    thread_id: Id | None = Field(None, alias="sessionId")
    state: Json = {}


def outbound_routes(
    phone_router: PhoneRouter, diallers: Callable[[], dict[str, Dialler]]
) -> APIRouter:
    router, gateway = APIRouter(), phone_router.gateway

    @router.post("/api/v1/calls", status_code=202)
    async def call(request: Request) -> Json:
        operator = await gateway.auth.require(request, "dial")
        asked = await read_body(request, CallRequest)
        _check_prefix(asked.to, phone_router.settings.dial_prefixes)
        agent = (await gateway.rules(operator, asked.agent)).agent
        via, dial = _choose(diallers(), asked.via)
        ours = asked.from_ or next(iter(agent.phone_numbers), "")
        state = asked.state | {"caller_number": asked.to, "agent_number": ours}
        greeting = (agent.greeting or "") if asked.greeting is None else asked.greeting
        thread_id = asked.thread_id or new_id("thread")
        visit = PendingCall(agent.name, thread_id, state, greeting, asked.instructions)
        await phone_router.note_status(visit, "ringing")
        try:
            await dial(visit)
        except (Busy, ApiError) as error:
            phone_router.release(visit)
            await phone_router.note_status(visit, "failed")
            if isinstance(error, Busy):
                raise ApiError("lines_busy", str(error), status=503) from None
            raise
        return {"sessionId": thread_id, "to": asked.to, "via": via}

    return router


def _check_prefix(number: str, prefixes: list[str]) -> None:
    if not number.startswith(tuple(prefixes)):
        allowed = ", ".join(prefixes) or "it is empty"
        message = f"{number} begins with none of ANTIPHON_DIAL_PREFIXES ({allowed})."
        raise ApiError("number_not_allowed", message, "to", 403)


def _choose(diallers: dict[str, Dialler], asked: str | None) -> tuple[str, Dialler]:
    if (via := asked or next(iter(diallers), "")) not in diallers:
        needs = NEEDS.get(via) or "; or ".join(NEEDS.values())
        raise ApiError("not_configured", f"To make calls, set {needs}.", "via")
    return via, diallers[via]
