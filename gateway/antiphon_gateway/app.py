"""The ASGI application."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from antiphon_agents import Agent, AntiphonError

from .api.calls import call_routes
from .api.consultations import consultation_routes
from .api.knowledge import knowledge_routes
from .api.tasks import task_routes
from .api.threads import thread_routes
from .assistant import assistant
from .audio.speech import speech_routes
from .audio.transcriptions import transcription_routes
from .errors import ApiError, as_api_error
from .gateway import Gateway
from .mcp.http import McpEndpoint
from .monitoring.probes import probe_routes
from .realtime.direct import direct_routes
from .realtime.models import model_routes
from .realtime.routes import realtime_routes
from .realtime.secrets import secret_routes
from .settings import load_settings
from .web import add_web_client

ROUTES = (
    realtime_routes,
    secret_routes,
    direct_routes,
    model_routes,
    transcription_routes,
    speech_routes,
    task_routes,
    thread_routes,
    call_routes,
    consultation_routes,
    knowledge_routes,
)


def create_app(agents: Iterable[Agent] = (assistant,), **settings: Any) -> FastAPI:
    """An app to serve or mount. The first agent is the default.

    `settings` are those of `antiphon serve`, such as `llm="openai:gpt-6-luna"`.
    """
    return app_for(Gateway(list(agents), load_settings(**settings)))


def app_for(gateway: Gateway) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        gateway.start()
        yield
        await gateway.stop()

    # FastAPI's own spans would record URLs, in which callers' tokens travel.
    silent = TelemetryConfig(tracing=False, metrics=False, logs=False)
    app = FastAPI(title="Antiphon", lifespan=lifespan, openapi_url=None, telemetry=silent)
    app.state.limits = gateway.settings
    # Any origin may call, because credentials are sent on purpose and never as cookies.
    app.add_middleware(
        CORSMiddleware,
        allow_origins=["*"],
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=["Location", "Retry-After"],
    )
    if proxies := [str(network) for network in gateway.settings.trusted_proxies]:
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=proxies)
    for kind in (ApiError, AntiphonError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _error_response)
    app.include_router(probe_routes(gateway))
    if not gateway.is_worker:
        for routes in ROUTES:
            app.include_router(routes(gateway))
        app.include_router(gateway.phone.routes())
        app.router.routes.append(Route("/mcp", McpEndpoint(gateway)))
        add_web_client(app)
    return app


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, AntiphonError):
        error = as_api_error(error)
    elif isinstance(error, HTTPException):
        message = f"{error.detail} ({request.method} {request.url.path})"
        error = ApiError("invalid_request", message, status=error.status_code)
    if not isinstance(error, ApiError):
        return Response(status_code=400)  # the client has gone
    return error.response
