"""The agents, listed as the models that a client can name."""

import time

from fastapi import APIRouter, Depends

from ..auth import Grant
from ..errors import Json
from ..gateway import Gateway


def model_routes(gateway: Gateway) -> APIRouter:
    guard = Depends(gateway.auth.guard())
    router = APIRouter(prefix="/v1/models", dependencies=[guard])
    common = {"object": "model", "created": int(time.time()), "owned_by": "antiphon"}

    @router.get("")
    async def list_models() -> Json:
        return {"object": "list", "data": [{"id": name, **common} for name in gateway.agents]}

    @router.get("/{model:path}")
    async def read_model(model: str) -> Json:
        return {"id": (await gateway.rules(Grant(), model)).agent.name, **common}

    return router
