"""A Chat Completions server with a hosted model's timing, and a new reply every time."""

import asyncio
import json
import random
import re
from collections.abc import AsyncIterator
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

from antiphon_agents.models.alternation import BEGIN

FIRST_TOKEN_SECONDS = 0.25
TOKENS_PER_SECOND = 60
TOKEN = re.compile(r" ?\w{1,7}|[^\w ]")

PARTS = (
    ("I can help with", "Let me look into", "Thanks for asking about", "We can sort out"),
    ("that", "your", "this", "the"),
    ("request,", "question,", "account,", "payment,", "order,", "problem,", "booking,"),
    ("and it should take", "and we will need", "although it may take", "so please allow"),
    ("about", "roughly", "at least", "only"),
    ("two", "three", "four", "five", "six", "ten"),
    ("minutes.", "hours.", "days."),
    ("I will send", "We will post", "You will get"),
    ("a receipt", "the details", "an update", "a summary"),
    ("later today.", "this evening.", "very soon.", "tomorrow."),
)


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[list[dict[str, Any]]] = []
        self._random = random.Random(0)
        self.app = FastAPI()
        self.app.post("/v1/chat/completions")(self._answer)

    @property
    def last_transcript(self) -> str:
        """All that the caller said, as the latest request has it."""
        messages = self.requests[-1] if self.requests else []
        said = (message["content"] for message in messages if message["role"] == "user")
        return " ".join(text for text in said if text != BEGIN.text)

    async def _answer(self, request: Request) -> StreamingResponse:
        body = await request.json()
        self.requests.append(body["messages"])
        return StreamingResponse(self.stream(self.write(body)), media_type="text/event-stream")

    def write(self, body: dict) -> str:
        return " ".join(self._random.choice(choices) for choices in PARTS)

    async def stream(self, reply: str) -> AsyncIterator[str]:
        clock = asyncio.get_running_loop().time
        first_at = clock() + FIRST_TOKEN_SECONDS
        for index, token in enumerate(TOKEN.findall(reply)):
            await asyncio.sleep(first_at + index / TOKENS_PER_SECOND - clock())
            yield _chunk({"content": token}, None)
        yield _chunk({}, "stop")
        yield "data: [DONE]\n\n"


def _chunk(delta: dict[str, str], finish_reason: str | None) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n"
