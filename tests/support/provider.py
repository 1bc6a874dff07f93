"""A server that speaks Chat Completions and Responses, and enforces their pairing of tools."""

import asyncio
import json
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from .servers import serving

HANG = object()


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def chat_text(text):
    return [chunk(content=text), chunk("stop")]


class Provider:
    """Each answer is a status, HANG, or the events of a stream."""

    def __init__(self, answers, models):
        self.bodies, self.url = [], None
        self._answers = list(answers)
        self.app = FastAPI()
        self.app.get("/v1/models")(lambda: {"data": [{"id": name} for name in models]})
        self.app.post("/v1/chat/completions")(self._answer)
        self.app.post("/v1/responses")(self._answer)

    async def _answer(self, request: Request):
        self.bodies.append(body := await request.json())
        answer = 400 if _has_unpaired_calls(body) else self._answers.pop(0)
        if isinstance(answer, int):
            return JSONResponse({"error": {"message": "Not now."}}, answer)
        return StreamingResponse(_stream(answer), media_type="text/event-stream")


async def _stream(events):
    if events is HANG:
        await asyncio.Event().wait()
    for event in events:
        yield f"data: {json.dumps(event)}\n\n"
    yield "data: [DONE]\n\n"


def _has_unpaired_calls(body):
    items = body.get("messages") or body["input"]
    asked = [call["id"] for item in items for call in item.get("tool_calls", [])]
    asked += [item["call_id"] for item in items if item.get("type") == "function_call"]
    answered = [item["tool_call_id"] for item in items if item.get("role") == "tool"]
    answered += [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    return sorted(asked) != sorted(answered)


@asynccontextmanager
async def open_provider(*answers, models=("small",)):
    provider = Provider(answers, models)
    async with serving(provider.app) as url:
        provider.url = f"{url}/v1"
        yield provider
