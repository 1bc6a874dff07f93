"""Opening, joining and ending calls."""

from fastapi import APIRouter, Request, Response, WebSocket
from starlette.datastructures import UploadFile

from antiphon_agents import AntiphonError

from ..auth import Grant
from ..bodies import limited, read_json
from ..calls.admission import Arrival, admit
from ..calls.record import Transport
from ..calls.replay import hold_with_replay
from ..errors import ApiError, Json, as_api_error
from ..gateway import Gateway
from ..network import source_of
from ..transports.webrtc import WebRtcLink
from ..transports.websocket import WebSocketLink

SHORTEST_RESUME_KEY = 20


def realtime_routes(gateway: Gateway) -> APIRouter:
    router, call_registry = APIRouter(prefix="/v1/realtime"), gateway.call_registry

    @router.get("/ice_servers")
    async def list_ice_servers(request: Request, response: Response) -> Json:
        (await gateway.auth.authenticate(request)).require_calling()
        response.headers["Cache-Control"] = "no-store"
        return {"ice_servers": gateway.ice.servers_for_browser()}

    @router.post("/calls")
    async def call_by_webrtc(request: Request) -> Response:
        (grant := await gateway.auth.authenticate(request)).require_calling()
        offer, session = await _read_offer(limited(request))
        asked, arrival = _from_query(request) | session, _arrival(request, "webrtc")
        rules = await gateway.rules(grant, asked.get("model"))
        gateway.capacity.check(rules.agent, arrival.resume_key)  # before the costly answer
        link = WebRtcLink(gateway.ice)
        answer = await link.answer(offer)
        try:
            call = (await admit(gateway, grant, asked, arrival))(link)
        except BaseException:
            await link.close()
            raise
        gateway.detached_calls.start(call_registry.hold(call, link.serve(call)))
        return Response(
            answer, 201, {"Location": f"{request.url.path}/{call.id}"}, "application/sdp"
        )

    @router.post("/calls/{call_id}/hangup")
    async def hang_up(request: Request, call_id: str) -> Response:
        await gateway.auth.require(request, "calls")
        await gateway.ready()
        await call_registry.end(await call_registry.find(call_id), "hung_up")
        return Response()

    @router.websocket("")
    async def call_by_websocket(socket: WebSocket) -> None:
        link = WebSocketLink(socket)
        try:
            grant = await gateway.auth.check(link.credential, source_of(socket))
            grant.require_calling()
            if link.wants_beta:
                message = "The beta protocol has ended. Leave out the OpenAI-Beta header."
                raise ApiError("beta_api_shape_disabled", message)
            if (call_id := socket.query_params.get("call_id")) is not None:
                grant.require("calls")
                await gateway.ready()
                await link.serve(await call_registry.sideband(call_id, link))
            else:
                await hold_call(link, grant, _from_query(socket), _arrival(socket, "websocket"))
        except (ApiError, AntiphonError) as error:
            await link.refuse(as_api_error(error))

    async def hold_call(link: WebSocketLink, grant: Grant, asked: Json, arrival: Arrival) -> None:
        call = (await admit(gateway, grant, asked, arrival))(link)
        if (
            grant.thread_id
            or grant.is_public
            or asked["antiphon"]["thread_id"]
            or arrival.resume_key
        ):
            await call_registry.hold(call, link.serve(call))
        else:
            await hold_with_replay(gateway, call, link, grant, asked, arrival)

    return router


def _from_query(request: Request | WebSocket) -> Json:
    query = request.query_params
    if query.get("intent") not in (None, "transcription"):
        raise ApiError("invalid_value", "The only intent is 'transcription'.", "intent")
    ours = {"antiphon": {name: query.get(name) for name in ("thread_id", "events")}}
    if kind := query.get("intent"):  # whose `model` names a transcriber
        return ours | {"type": kind}
    return ours | {"model": query.get("model")}


def _arrival(request: Request | WebSocket, transport: Transport) -> Arrival:
    if (key := request.query_params.get("resume")) and len(key) < SHORTEST_RESUME_KEY:
        message = f"'resume' must be at least {SHORTEST_RESUME_KEY} random characters."
        raise ApiError("invalid_value", message, "resume")
    return Arrival(transport, source_of(request), key or None)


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
    return parts["sdp"].decode("utf-8-sig", "replace"), read_json(
        request, parts.get("session", b"")
    )
