"""Nia, a hosted research service: its Oracle for documents, and its Tracer for code."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx
from nia_py import AuthenticatedClient
from nia_py.api.default import cancel_oracle_job_v2_oracle_jobs_job_id_delete as cancel_oracle
from nia_py.api.default import create_oracle_job_v2_oracle_jobs_post as create_oracle
from nia_py.api.default import get_oracle_job_v2_oracle_jobs_job_id_get as get_oracle
from nia_py.api.v2_api import create_source_v2_sources_post as create_source
from nia_py.api.v2_api import create_tracer_job_v2_github_tracer_post as create_tracer
from nia_py.api.v2_api import delete_tracer_job_v2_github_tracer_job_id_delete as cancel_tracer
from nia_py.api.v2_api import get_tracer_job_v2_github_tracer_job_id_get as get_tracer
from nia_py.api.v2_api import list_sources_v2_sources_get as list_sources
from nia_py.errors import UnexpectedStatus
from nia_py.models import OracleResearchRequest, SourceCreateRequest, TracerRequest

from ...environment import variable
from ...errors import ToolError, first_line
from ...knowledge.files import is_url
from ...knowledge.records import Passage
from ..angles import Kind

POLL_SECONDS, SILENCE_SECONDS, JOB_SECONDS = 2, 60, 1800
LONGEST_QUERY, LONGEST_REPORT = 10_000, 12_000
ENDS = ("completed", "failed", "cancelled")


@asynccontextmanager
async def _connected() -> AsyncIterator[AuthenticatedClient]:
    url = variable("NIA_BASE_URL") or "https://apigcp.trynia.ai/v2"
    client = AuthenticatedClient(
        url,
        variable("NIA_API_KEY"),
        timeout=httpx.Timeout(SILENCE_SECONDS),
        raise_on_unexpected_status=True,
    )
    try:
        async with await asyncio.to_thread(client.get_async_httpx_client):
            yield client
    except UnexpectedStatus as error:
        raise ToolError(f"Nia answered {error.status_code}.") from None
    except (
        httpx.HTTPError,
        TimeoutError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise ToolError(f"Nia gave no result: {first_line(error)}") from error


class _Jobs(ABC):
    name: str
    path: str
    _get: Any
    _cancel: Any

    async def search(self, query: str) -> list[Passage]:
        async with _connected() as client, asyncio.timeout(JOB_SECONDS):
            job_id = (await self._create(client, query[:LONGEST_QUERY]))["job_id"]
            try:
                job = await self._streamed(client, job_id) or await self._polled(client, job_id)
            except asyncio.CancelledError:  # a job that is left running is still paid for
                with suppress(httpx.HTTPError, UnexpectedStatus, TimeoutError):
                    async with asyncio.timeout(2):
                        await self._cancel.asyncio(job_id, client=client)
                raise
            if not (report := _report_in(job)):
                raise ToolError(f"{self.name} failed: {job.get('error') or job.get('status')}")
            return [Passage(self.name, report[:LONGEST_REPORT])]

    @abstractmethod
    async def _create(self, client: AuthenticatedClient, query: str) -> Any: ...

    async def _streamed(self, client: AuthenticatedClient, job_id: str) -> Any:
        """None if the stream ends without a report."""
        with suppress(httpx.HTTPError, ValueError):
            async with client.get_async_httpx_client().stream(
                "GET", f"{self.path}/{job_id}/stream"
            ) as response:
                async for line in response.raise_for_status().aiter_lines():
                    event = json.loads(line[5:]) if line.startswith("data:") else {}
                    if event.get("type") in ("complete", "error"):
                        return event if _report_in(event) else None
        return None

    async def _polled(self, client: AuthenticatedClient, job_id: str) -> Any:
        while (job := await self._get.asyncio(job_id, client=client))["status"] not in ENDS:
            await asyncio.sleep(POLL_SECONDS)
        return job


class Oracle(_Jobs):
    kind: Kind = "documents"
    name, path, _get, _cancel = "Nia Oracle", "/oracle/jobs", get_oracle, cancel_oracle

    def __init__(self, libraries: Mapping[str, str]) -> None:
        self._urls = {name.casefold(): url for name, url in libraries.items() if is_url(url)}
        self._source_ids: list[str] = []

    async def index_libraries(self, names: Sequence[str]) -> None:
        """Those that Nia has already, and those whose address we know."""
        async with _connected() as client:
            for name in names:
                listed: Any = await list_sources.asyncio(client=client, query=name, limit=3)
                found = [each for each in listed.items or () if each.type_ == "documentation"]
                if not found and name in self._urls:
                    wanted = {
                        "type": "documentation",
                        "url": self._urls[name],
                        "display_name": name,
                    }
                    body = SourceCreateRequest.from_dict(wanted | {"add_as_global_source": False})
                    found = [await create_source.asyncio(client=client, body=body)]
                self._source_ids += [each.id for each in found]

    async def _create(self, client: AuthenticatedClient, query: str) -> Any:
        body = OracleResearchRequest(query, data_sources=self._source_ids or None)
        return await create_oracle.asyncio(client=client, body=body)


class Tracer(_Jobs):
    kind: Kind = "usage"
    name, path, _get, _cancel = "Nia Tracer", "/github/tracer", get_tracer, cancel_tracer

    async def _create(self, client: AuthenticatedClient, query: str) -> Any:
        body = TracerRequest.from_dict({"query": query, "mode": "tracer-fast"})
        return await create_tracer.asyncio(client=client, body=body)


def _report_in(job: Mapping[str, Any]) -> str:
    found = job.get("final_report") or job.get("report") or job.get("result") or ""
    return _report_in(found) if isinstance(found, dict) else str(found)
