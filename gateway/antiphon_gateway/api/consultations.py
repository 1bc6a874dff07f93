"""Starting, listing, reading and cancelling consultations."""

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from antiphon_agents import Agent
from antiphon_agents.consulting.consultation import Kind, Status
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.errors import suggest
from antiphon_agents.research.angles import Depth

from ..bodies import read_body
from ..consultations.described import Described
from ..errors import ApiError, Json, validate
from ..gateway import Gateway
from ..realtime.shapes import Id
from .paging import PageQuery
from .phases import describe_phases


class NewConsultation(BaseModel, extra="forbid"):
    question: str
    background: str = ""
    agent: str | None = None
    kind: Kind | None = None
    depth: Depth | None = None
    fresh: bool = False
    thread_id: str | None = Field(None, alias="sessionId")


class ConsultationQuery(PageQuery):
    status: Status | None = None
    thread_id: Id | None = Field(None, alias="sessionId")


def consultation_routes(gateway: Gateway) -> APIRouter:
    async def admit(request: Request) -> None:
        await gateway.auth.require(request, "consultations")
        await gateway.ready()
        gateway.runtime.activate()

    router = APIRouter(prefix="/api/v1/consultations", dependencies=[Depends(admit)])
    consultation_service = gateway.consultation_service

    @router.post("", status_code=202)
    async def start(request: Request) -> Json:
        asked = await read_body(request, NewConsultation)
        kind = asked.kind or ("research" if asked.depth else None)
        agent = choose_consultant(consultation_service.agents, asked.agent, kind)
        thread = None if asked.thread_id is None else await agent.thread(asked.thread_id)
        about = kind or agent.consults[0], asked.question, asked.background, thread
        started = await consultation_service.start(
            Inquiry(agent, *about, depth=asked.depth, fresh=asked.fresh)
        )
        return Described.of(started).as_json() | describe_phases([], [])

    @router.get("")
    async def list_consultations(request: Request) -> Json:
        query = validate(ConsultationQuery, dict(request.query_params))
        filters = query.model_dump(include={"status", "thread_id"}, exclude_none=True)
        found = await consultation_service.store.page(*query.window, **filters)
        return query.page([Described.of(each).as_json("result") for each in found])

    @router.get("/{consultation_id}")
    async def read(consultation_id: str) -> Json:
        if not (consultation := await consultation_service.find(consultation_id)):
            message = f"There is no consultation {consultation_id[:80]!r}."
            raise ApiError("consultation_not_found", message, status=404)
        under_way = (
            await consultation_service.store.progress(consultation_id)
            if consultation.is_open
            else []
        )
        phases = describe_phases(
            await consultation_service.store.phases(consultation_id), under_way
        )
        return Described.of(consultation).as_json() | phases

    @router.post("/{consultation_id}/cancel")
    async def cancel(consultation_id: str) -> Json:
        if await consultation_service.find(consultation_id):
            await consultation_service.cancel(consultation_id)
        return await read(consultation_id)

    return router


def choose_consultant(agents: dict[str, Agent], name: str | None, kind: Kind | None) -> Agent:
    able = {
        k: agent
        for k, agent in agents.items()
        if (kind in agent.consults if kind else agent.consults)
    }
    if agent := able.get(name or next(iter(able), "")):
        return agent
    what = {"symposium": "a symposium", "research": "research", None: "a symposium or research"}[
        kind
    ]
    which = f"No agent {name[:80]!r} has {what}. {suggest(name, able)}" if name else ""
    raise ApiError("agent_not_found", which or f"No agent has {what}.", "agent", 404)
