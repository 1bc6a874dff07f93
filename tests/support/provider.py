"""A server that stands in for a model provider, and refuses what that provider refuses."""

import asyncio
import json
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from .provider_rules import RULES
from .provider_streams import STREAMS, Says, chunk
from .servers import serving

HANG = object()


def chat_text(text):
    return [chunk(content=text), chunk("stop")]


class Provider:
    """Each answer is what it Says, a status, HANG, or the events of a stream."""

    def __init__(self, answers, models, kind):
        self.bodies, self.refusals, self.keys, self.url = [], [], set(), None
        self._answers, self._kind = list(answers), kind
        self.app = FastAPI()
        self.app.get("/v1/models")(lambda: {"data": [{"id": name} for name in models]})
        route = {"openai": "responses", "anthropic": "messages"}.get(kind, "chat/completions")
        self.app.post(f"/v1/{route}")(self._answer)

    async def _answer(self, request: Request):
        self.bodies.append(body := await request.json())
        self.keys.add(request.headers.get("x-api-key") or request.headers["authorization"][7:])
        if refusal := next(RULES[self._kind](body), None):
            self.refusals.append(refusal)
            return JSONResponse({"error": {"message": refusal}}, 400)
        answer = self._answers.pop(0)
        if isinstance(answer, int):
            return JSONResponse({"error": {"message": "Not now."}}, answer)
        events = STREAMS[self._kind](answer) if isinstance(answer, Says) else answer
        return StreamingResponse(as_event_stream(events), media_type="text/event-stream")


async def as_event_stream(events):
    if events is HANG:
        await asyncio.Event().wait()
    event = {}
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f": ping\n\n{name}data: {json.dumps(event)}\n\n"
    if "type" not in event:
        yield "data: [DONE]\n\n"


@asynccontextmanager
async def open_provider(*answers, models=("small",), kind="compatible"):
    provider = Provider(answers, models, kind)
    async with serving(provider.app) as url:
        provider.url = url if kind in ("anthropic", "ollama") else f"{url}/v1"
        yield provider
