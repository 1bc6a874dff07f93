"""`/mcp`, behind the API key. Its consultations take their turn in the gateway's queue."""

import asyncio
from importlib import import_module

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from antiphon_agents import ModelError
from antiphon_agents.consulting.consultation import Result
from antiphon_agents.consulting.inquiry import Inquiry
from antiphon_agents.symposium.phase_runner import Notify

from ..bodies import limited
from ..gateway import Gateway


class McpEndpoint:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._app: asyncio.Future[ASGIApp] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The SDK is loaded at the first request, which also suits an app that is mounted."""
        await self._gateway.auth.require(Request(scope), "consultations", "knowledge")
        request = limited(Request(scope, receive))
        await self._gateway.ready()
        if not self._app:
            self._app = asyncio.Future()
            self._gateway.detached_calls.start(self._serve(self._app))
        await (await asyncio.shield(self._app))(scope, request.receive, send)

    async def _serve(self, app: asyncio.Future[ASGIApp]) -> None:
        tools = await asyncio.to_thread(import_module, f"{__package__}.tools")
        from mcp.server.transport_security import TransportSecuritySettings

        agents = self._gateway.consultation_service.agents
        by_ability = dict(sorted(agents.items(), key=lambda item: not item[1].consults))
        server = tools.create_server(by_ability, self._gateway.runtime, self._consult)
        any_host = TransportSecuritySettings(
            enable_dns_rebinding_protection=False
        )  # it needs the key
        server.streamable_http_app(stateless_http=True, transport_security=any_host)
        async with server.session_manager.run():
            app.set_result(server.session_manager.handle_request)
            await asyncio.Event().wait()

    async def _consult(self, inquiry: Inquiry, notify: Notify) -> tuple[Result, str | None]:
        consultation_service = self._gateway.consultation_service
        ended = await consultation_service.follow(await consultation_service.start(inquiry), notify)
        if not ended.result:
            raise ModelError(ended.error or "The consultation was cancelled.")
        return ended.result, ended.entry_id
