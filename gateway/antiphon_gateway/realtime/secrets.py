"""Minting client secrets."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import Field

from antiphon_agents import Agent
from antiphon_agents.messages import new_id
from antiphon_agents.realtime.direct import mint

from ..auth import Grant
from ..bodies import limited
from ..errors import ApiError, Json, read_object, validate
from ..gateway import Gateway
from .direct import require_direct
from .session import describe
from .shapes import Id, Shape


class Expiry(Shape):
    anchor: Literal["created_at"] = "created_at"
    seconds: int = Field(600, ge=10, le=7200)


class Binding(Shape):
    thread_id: Id | None = None
    state: Json = {}
    direct: bool = False


class SecretRequest(Shape):
    expires_after: Expiry = Expiry()
    session: Json = {}
    antiphon: Binding = Binding()


def secret_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/v1/realtime")

    @router.post("/client_secrets")
    async def mint_secret(request: Request) -> Json:
        operator = await gateway.auth.require_operator(request)
        body = await limited(request).body()
        asked = validate(SecretRequest, read_object(body.strip() or b"{}"))
        rules = await gateway.rules(operator, asked.session.get("model"))
        if asked.antiphon.direct:
            return await _mint_upstream(gateway, rules.agent, asked)
        thread_id, state = asked.antiphon.thread_id, asked.antiphon.state
        session = rules.update(rules.first_session(thread_id), asked.session)
        grant = Grant(rules.agent.name, thread_id, state, asked.session)
        secret, expires_at = await gateway.auth.mint(grant, asked.expires_after.seconds)
        described = describe(session, new_id("sess"), expires_at)
        return {"value": secret, "expires_at": expires_at, "session": described}

    return router


async def _mint_upstream(gateway: Gateway, agent: Agent, asked: SecretRequest) -> Json:
    require_direct(agent)
    for key in asked.session.keys() - {"type", "model"}:
        message = "A direct secret carries the agent's own session. The page can update it."
        raise ApiError("unknown_parameter", message, f"session.{key}")
    gateway.runtime.activate()
    thread = await agent.thread(asked.antiphon.thread_id)
    thread.state.update(asked.antiphon.state)
    minted = await mint(agent, thread, gateway.engines.upstream, asked.expires_after.seconds)
    secret = {"value": minted.value, "expires_at": minted.expires_at, "session": minted.session}
    return secret | {"antiphon": {"thread_id": thread.id}}
