"""Browsing, approving, rating and exporting what agents have learned."""

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from antiphon_agents.errors import suggest
from antiphon_agents.knowledge.export import Format, describe, export
from antiphon_agents.knowledge.records import OPERATOR, Entry, Status, Verdict
from antiphon_agents.tasks.wire import camel_keys

from ..bodies import read_body
from ..errors import ApiError, Json, validate
from ..gateway import Gateway
from ..realtime.shapes import Id
from .paging import PageQuery

MEDIA_TYPES = {"markdown": "text/markdown; charset=utf-8"}


class EntryQuery(PageQuery):
    agent: str | None = None
    q: str | None = Field(None, max_length=1000)
    topic: Id | None = None
    status: Status | None = None
    flagged: bool = False


class ExportQuery(BaseModel, extra="forbid"):
    agent: str | None = None
    topic: Id | None = None
    format: Format = "jsonl"


class FeedbackRequest(BaseModel, extra="forbid"):
    verdict: Verdict
    caller: Id = OPERATOR


def knowledge_routes(gateway: Gateway) -> APIRouter:
    async def admit(request: Request) -> None:
        await gateway.auth.require(request, "knowledge")
        await gateway.ready()

    router = APIRouter(prefix="/api/v1/knowledge", dependencies=[Depends(admit)])
    knowledge = gateway.runtime.knowledge

    def agent_named(name: str | None) -> str:
        if name and name not in (known := gateway.consultation_service.agents):
            message = f"There is no agent {name[:80]!r}. {suggest(name, known)}"
            raise ApiError("agent_not_found", message, "agent", 404)
        return name or next(iter(gateway.agents))

    async def find(entry_id: str) -> Entry:
        if not (entry := await (await knowledge()).entries.find(entry_id)):
            raise ApiError("entry_not_found", f"There is no entry {entry_id[:80]!r}.", status=404)
        return entry

    @router.get("")
    async def list_entries(request: Request) -> Json:
        query = validate(EntryQuery, dict(request.query_params))
        entries = await (await knowledge()).current_entries(agent := agent_named(query.agent))
        filters = query.model_dump(include={"topic", "status", "flagged"})
        if query.q:
            found = await entries.search(agent, query.q, query.limit, **filters)
        else:
            found = await entries.page(query.window[0], query.window[1], agent=agent, **filters)
        return query.page([camel_keys(describe(entry)) for entry in found])

    @router.get("/export")
    async def export_entries(request: Request) -> Response:
        query = validate(ExportQuery, dict(request.query_params))
        entries = await (await knowledge()).current_entries(agent := agent_named(query.agent))
        text = export(entries, query.format, agent, query.topic)
        return StreamingResponse(
            text, media_type=MEDIA_TYPES.get(query.format, "application/jsonl")
        )

    @router.get("/documents")
    async def list_documents(agent: str | None = None) -> Json:
        rows = await (await knowledge()).library.listing(agent_named(agent))
        return {"data": [{"location": key, "passages": row.passages} for key, row in rows.items()]}

    @router.get("/{entry_id}")
    async def read(entry_id: str) -> Json:
        return camel_keys(describe(await find(entry_id)))

    @router.post("/{entry_id}/feedback")
    async def give_feedback(request: Request, entry_id: str) -> Json:
        given = await read_body(request, FeedbackRequest)
        entry = await find(entry_id)
        await (await knowledge()).entries.rate(entry.id, given.verdict, given.caller)
        return await read(entry_id)

    @router.post("/{entry_id}/approve")
    async def approve(entry_id: str) -> Json:
        await (await knowledge()).entries.approve(await find(entry_id))
        return await read(entry_id)

    @router.post("/{entry_id}/retire")
    async def retire(entry_id: str) -> Json:
        await (await knowledge()).entries.retire((await find(entry_id)).id)
        return await read(entry_id)

    @router.delete("/{entry_id}")
    async def delete(entry_id: str) -> Json:
        await (await knowledge()).entries.delete(await find(entry_id))
        return {"id": entry_id, "deleted": True}

    return router
