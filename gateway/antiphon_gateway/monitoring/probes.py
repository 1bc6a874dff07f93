"""`/healthz`, `/readyz` and `/metrics`."""

import anyio.to_thread
from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Gauge, generate_latest

from ..errors import ApiError, Json
from ..gateway import Gateway

queue_seconds = Gauge("antiphon_inference_queue_seconds", "How long due inference has to wait.")
expected_load = Gauge("antiphon_inference_expected_load", "Its share of time with one more call.")


def probe_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter()

    @router.api_route("/healthz", methods=["GET", "HEAD"])
    async def health() -> Json:
        return {"status": "ok"}

    @router.api_route("/readyz", methods=["GET", "HEAD"])
    async def readiness() -> Json:
        await gateway.ready(wait_seconds=0)
        if gateway.capacity.is_draining:
            raise ApiError("server_restarting", "The server is restarting.", status=503)
        return {"status": "ready"}

    @router.get("/metrics", dependencies=[Depends(gateway.auth.guard("metrics"))])
    async def metrics() -> Response:
        queue_seconds.set(gateway.scheduler.delay)
        expected_load.set(gateway.capacity.expected_load)
        text = await anyio.to_thread.run_sync(generate_latest)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
