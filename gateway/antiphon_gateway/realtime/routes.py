"""The protocol's routes."""

from typing import Literal

from fastapi import APIRouter, Request, Response, WebSocket
from pydantic import Field
from starlette.datastructures import UploadFile

from antiphon_agents import AntiphonError
from antiphon_agents.messages import new_id

from ..auth import Grant
from ..bodies import limited
from ..errors import ApiError, Json, as_api_error, read_object, validate
from ..gateway import Gateway
from ..transports.webrtc import WebRtcLink
from ..transports.websocket import WebSocketLink
from .call import describe
from .shapes import Id, Shape


class Expiry(Shape):
    anchor: Literal["created_at"] = "created_at"
    seconds: int = Field(600, ge=10, le=7200)


class Binding(Shape):
    thread_id: Id | None = None
    state: Json = {}


class SecretRequest(Shape):
    expires_after: Expiry = Expiry()
    session: Json = {}
    antiphon: Binding = Binding()


def realtime_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/v1/realtime")

    @router.post("/client_secrets")
    async def mint_secret(request: Request) -> Json:
        operator = await gateway.auth.require_operator(request)
        body = await limited(request).body()
        asked = validate(SecretRequest, read_object(body.strip() or b"{}"))
        rules = await gateway.rules(operator, asked.session.get("model"))
        thread_id, state = asked.antiphon.thread_id, asked.antiphon.state
        session = rules.update(rules.first_session(thread_id), asked.session)
        grant = Grant(rules.agent.name, thread_id, state, asked.session)
        secret, expires_at = await gateway.auth.mint(grant, asked.expires_after.seconds)
        described = describe(session, new_id("sess"), expires_at)
        return {"value": secret, "expires_at": expires_at, "session": described}

    @router.post("/calls")
    async def call_by_webrtc(request: Request) -> Response:
        grant = await gateway.auth.authenticate(request)
        offer, session = await _read_offer(limited(request))
        open_call = await gateway.admit(grant, _from_query(request) | session)
        settings = gateway.settings
        link = WebRtcLink(
            [str(address) for address in settings.webrtc_addresses], settings.stun_url
        )
        answer = await link.answer(offer)
        gateway.detach(link.serve(open_call))
        location = f"{request.url.path}/{new_id('rtc')}"
        return Response(answer, 201, {"Location": location}, "application/sdp")

    @router.websocket("")
    async def call_by_websocket(socket: WebSocket) -> None:
        link = WebSocketLink(socket)
        try:
            grant = await gateway.auth.check(link.credential)
            if link.wants_beta:
                message = "The beta protocol has ended. Leave out the OpenAI-Beta header."
                raise ApiError("beta_api_shape_disabled", message)
            open_call = await gateway.admit(grant, _from_query(socket))
        except (ApiError, AntiphonError) as error:
            await link.refuse(as_api_error(error))
        else:
            await link.serve(open_call)

    return router


def _from_query(request: Request | WebSocket) -> Json:
    query = request.query_params
    for name in ("call_id", "intent"):
        if name in query:
            raise ApiError("unknown_parameter", f"This server does not support '{name}'.", name)
    return {"model": query.get("model"), "antiphon": {"thread_id": query.get("thread_id")}}


async def _read_offer(request: Request) -> tuple[str, Json]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        return (await request.body()).decode("utf-8-sig", "replace"), {}
    async with request.form() as form:
        parts = {
            name: await part.read() if isinstance(part, UploadFile) else part.encode()
            for name, part in form.items()
        }
    if "sdp" not in parts:
        raise ApiError("missing_required_parameter", "The form has no 'sdp' part.", "sdp")
    return parts["sdp"].decode("utf-8-sig", "replace"), read_object(parts.get("session") or b"{}")
