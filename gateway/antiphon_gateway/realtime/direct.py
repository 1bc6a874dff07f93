"""Joining a call that a browser holds with the upstream server itself."""

import logging

from fastapi import APIRouter, Request

from antiphon_agents import Agent
from antiphon_agents.upkeep import prepare
from antiphon_pipeline.engines.bridge.connection import Lost
from antiphon_pipeline.engines.bridge.sideband import SidebandSession

from ..bodies import read_body
from ..errors import ApiError, Json
from ..gateway import Gateway
from .shapes import Id, Shape

logger = logging.getLogger(__name__)


class AttachRequest(Shape):
    model: str | None = None
    thread_id: Id


def require_direct(agent: Agent) -> None:
    if not agent.allow_direct:
        message = (
            f"A direct call shows {agent.name}'s instructions and tools. It needs allow_direct."
        )
        raise ApiError("insufficient_permissions", message, "antiphon.direct", 403)


def direct_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/v1/realtime")
    attended: set[str] = set()

    async def attend(call_id: str, sideband: SidebandSession) -> None:
        try:
            with gateway.capacity.holding_place(None):
                await sideband.attend()
        finally:
            attended.discard(call_id)

    @router.post("/calls/{call_id}/attach")
    async def attach(request: Request, call_id: str) -> Json:
        operator = await gateway.auth.require(request, "calls")
        asked = await read_body(request, AttachRequest)
        agent = (await gateway.rules(operator, asked.model)).agent
        require_direct(agent)
        gateway.capacity.check(None)
        gateway.runtime.activate()
        thread = await agent.thread(asked.thread_id)
        await prepare(agent, thread)
        if call_id in attended:  # each tool would run twice
            raise ApiError("already_attached", "This call is attended already.", "call_id", 409)
        attended.add(call_id)
        sideband = SidebandSession(agent, thread, gateway.engines.upstream, call_id)
        gateway.detached_calls.start(attend(call_id, sideband))
        try:
            await sideband.attached
        except Lost as error:
            message = f"Upstream did not let us join the call: {error}."
            raise ApiError("upstream_unavailable", message, "call_id", 502) from None
        return {"call_id": call_id, "thread_id": thread.id}

    return router
