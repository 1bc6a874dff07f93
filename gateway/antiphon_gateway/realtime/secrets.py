"""Minting client secrets."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import Field

from antiphon_agents import Agent, Public
from antiphon_agents.messages import new_id
from antiphon_agents.realtime.direct import mint

from ..auth import Grant
from ..bodies import read_body
from ..calls.public import too_often
from ..errors import ApiError, Json
from ..gateway import Gateway
from ..limits import too_fast
from ..network import source_of
from ..rates import PerMinute
from .direct import require_direct
from .session import describe
from .shapes import Id, Shape

PUBLIC_SECRET_SECONDS = 60


class Expiry(Shape):
    anchor: Literal["created_at"] = "created_at"
    seconds: int = Field(600, ge=10, le=7200)


class Binding(Shape):
    thread_id: Id | None = None
    state: Json = {}
    client_layer: bool = False
    error_details: bool = False
    direct: bool = False


class SecretRequest(Shape):
    expires_after: Expiry = Expiry()
    session: Json = {}
    antiphon: Binding = Binding()


class PublicRequest(Shape):
    agent: str | None = None


def secret_routes(gateway: Gateway) -> APIRouter:
    router, mintings = APIRouter(prefix="/v1/realtime"), PerMinute()

    @router.post("/public_secrets")
    async def mint_for_visitor(request: Request) -> Json:
        name, public = _public_agent(gateway, (await read_body(request, PublicRequest)).agent)
        if not (origin := request.headers.get("origin")) or not public.admits(origin):
            message = f"The agent {name} takes no calls from {(origin or 'outside a page')[:200]}."
            raise ApiError("origin_not_allowed", message, status=403)
        if not mintings.take((name, source_of(request)), public.calls_per_minute):
            raise too_often()
        await gateway.ready()
        grant = Grant(name, is_public=True)
        secret, expires_at = await gateway.auth.mint(grant, PUBLIC_SECRET_SECONDS)
        return {"value": secret, "expires_at": expires_at}

    @router.post("/client_secrets")
    async def mint_secret(request: Request) -> Json:
        operator = await gateway.auth.require(request, "secrets")
        if not mintings.take(operator.key_digest, most := gateway.settings.max_mints_per_minute):
            raise too_fast("max_mints_per_minute", f"A key may mint {most} secrets a minute.")
        asked = await read_body(request, SecretRequest)
        rules = await gateway.rules(operator, asked.session.get("model"))
        if asked.antiphon.direct:
            return await _mint_upstream(gateway, rules.agent, asked)
        thread_id, state = asked.antiphon.thread_id, asked.antiphon.state
        session = rules.update(rules.first_session(thread_id), asked.session)
        if asked.antiphon.client_layer:
            rules.require_layer("antiphon.client_layer")
        grant = Grant(
            rules.agent.name,
            thread_id,
            state,
            asked.session,
            key_digest=operator.key_digest,
            client_layer=asked.antiphon.client_layer,
            error_details=asked.antiphon.error_details,
        )
        secret, expires_at = await gateway.auth.mint(grant, asked.expires_after.seconds)
        described = describe(session, new_id("sess"), expires_at)
        return {"value": secret, "expires_at": expires_at, "session": described}

    return router


def _public_agent(gateway: Gateway, wanted: str | None) -> tuple[str, Public]:
    """A private agent and one that does not exist get the same answer."""
    for name, agent in gateway.agents.items():
        if agent.public and wanted in (None, name):
            return name, agent.public
    which = f" {wanted[:80]!r}" if wanted else ""
    message = f"There is no public agent{which}. Mark it as public, or give the page a secret."
    raise ApiError("model_not_found", message, "agent", 404)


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
