"""A server that stands in for a model provider, and refuses what that provider refuses."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from .provider_rules import RULES, Refusal, replay_refusals, signed_answer
from .provider_streams import STREAMS, Says, chunk
from .servers import serving

HANG = object()
CUT = object()
"""Among the events of a stream: it stops here, with no [DONE]."""


def chat_text(text):
    return [chunk(content=text), chunk("stop")]


@dataclass
class Fails:
    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "Not now."}})
    headers: dict = field(default_factory=dict)


class Provider:
    """Each answer is what it Says, how it Fails, a status, HANG, or the events of a stream."""

    def __init__(self, answers, models, kind, context):
        self.bodies, self.refusals, self.keys, self.url = [], [], set(), None
        self.context = context
        """What an Ollama server gives a model that could hold 131,072 tokens."""
        self._answers, self._kind, self._loaded = list(answers), kind, set()
        self._signed = {}
        listed = [model if isinstance(model, dict) else {"id": model} for model in models]
        self.app = FastAPI()
        self.app.get("/v1/models")(lambda: {"data": listed})
        route = {"openai": "responses", "anthropic": "messages"}.get(kind, "chat/completions")
        self.app.post(f"/v1/{route}")(self._answer)
        if kind == "ollama":
            facts = {"general.architecture": "llama", "llama.context_length": 131_072}
            self.app.post("/api/show")(lambda: {"model_info": facts})
            self.app.post("/api/generate")(self._load)
            self.app.get("/api/ps")(self._running)

    async def _load(self, request: Request):
        if not (name := (await request.json())["model"]).endswith("cloud"):
            self._loaded.add(name if ":" in name else f"{name}:latest")
        return {"done": True, "done_reason": "load"}

    def _running(self):
        return {"models": [{"name": name, "context_length": self.context} for name in self._loaded]}

    async def _answer(self, request: Request):
        self.bodies.append(body := await request.json())
        self.keys.add(request.headers.get("x-api-key") or request.headers["authorization"][7:])
        for refusal in (*RULES[self._kind](body), *replay_refusals(body, self._signed)):
            self.refusals.append(refusal)
            status = refusal.status if isinstance(refusal, Refusal) else 400
            return self._fail(Fails(status, {"error": {"message": refusal}}))
        answer = self._answers.pop(0)
        if isinstance(answer, int | Fails):
            return self._fail(Fails(answer) if isinstance(answer, int) else answer)
        events = STREAMS[self._kind](answer) if isinstance(answer, Says) else answer
        if self._kind == "anthropic" and isinstance(answer, Says):
            self._signed |= signed_answer(body, answer)
        return StreamingResponse(as_event_stream(events), media_type="text/event-stream")

    def _fail(self, failure):
        body = [failure.body] if self._kind == "gemini" else failure.body
        return JSONResponse(body, failure.status, failure.headers)


async def as_event_stream(events):
    if events is HANG:
        await asyncio.Event().wait()
    event = {}
    for event in events:
        if event is CUT:
            return
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f": ping\n\n{name}data: {json.dumps(event)}\n\n"
    if "type" not in event:
        yield "data: [DONE]\n\n"


@asynccontextmanager
async def open_provider(*answers, models=("small",), kind="compatible", context=4096):
    provider = Provider(answers, models, kind, context)
    async with serving(provider.app) as url:
        provider.url = url if kind in ("anthropic", "ollama") else f"{url}/v1"
        yield provider


@asynccontextmanager
async def hosted(name, *answers, **options):
    """The provider, found by the model's name alone."""
    kind, _, model = name.partition(":")
    async with open_provider(*answers, **{"models": [model], "kind": kind} | options) as provider:
        os.environ[f"{kind.upper()}_BASE_URL"] = provider.url
        os.environ[f"{kind.upper()}_API_KEY"] = f"{kind}-key"
        yield provider
