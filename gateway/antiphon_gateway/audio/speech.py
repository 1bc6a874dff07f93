"""`POST /v1/audio/speech`."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Sequence
from typing import Literal

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from antiphon_pipeline.audio.files import FileFormat, SoundWriter
from antiphon_pipeline.languages.phrases import PhraseSplitter
from antiphon_pipeline.languages.speakable import speakable
from antiphon_pipeline.speech.base import OUTPUT_RATE, Voice

from ..api.event_stream import EventStream
from ..bodies import read_body
from ..errors import ApiError, Json
from ..gateway import Gateway
from ..realtime.session import check_voice
from ..realtime.shapes import Shape, VoiceName
from .urgency import due_time, while_wanted

BEHIND_CALLS_SECONDS = 1


class SpeechRequest(Shape):
    input: str = Field(max_length=4096)
    model: str = ""
    voice: VoiceName | None = None
    instructions: str = ""
    response_format: FileFormat = "mp3"
    speed: float = Field(1, ge=0.25, le=4)
    stream_format: Literal["audio", "sse"] = "audio"


def speech_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(dependencies=[Depends(gateway.auth.guard("audio"))])

    @router.post("/v1/audio/speech")
    async def speak(request: Request) -> Response:
        asked = await read_body(request, SpeechRequest)
        await gateway.ready()
        speech = await gateway.speech()
        if asked.voice:
            check_voice(asked.voice, gateway.engines.voice_names(speech), "voice")
        voice = speech.voice(asked.voice)
        if not (phrases := await anyio.to_thread.run_sync(_phrases, asked.input, voice.language)):
            raise ApiError("invalid_value", "There is nothing to say in this input.", "input")
        writer = await anyio.to_thread.run_sync(SoundWriter, asked.response_format, OUTPUT_RATE)
        due = due_time(request) or asyncio.get_running_loop().time() + BEHIND_CALLS_SECONDS
        pieces = _pieces(phrases, voice, asked.speed, due, writer)
        first = await while_wanted(request, pieces.asend(None))  # so a failing voice gets a status
        pieces = _after(first, pieces)
        if asked.stream_format == "sse":
            return EventStream(_as_events(pieces), {})
        return StreamingResponse(pieces, media_type=writer.media_type)

    return router


def _phrases(text: str, language: str) -> list[str]:
    splitter = PhraseSplitter()
    phrases = (speakable(each, language, None) for each in splitter.feed(text) + splitter.flush())
    return list(filter(None, phrases))


async def _pieces(
    phrases: Sequence[str], voice: Voice, speed: float, due: float, writer: SoundWriter
) -> AsyncGenerator[bytes]:
    for phrase in phrases:
        audio = await voice.synthesize(phrase, speed, due)
        due += audio.seconds
        yield await anyio.to_thread.run_sync(writer.write, audio)
    yield await anyio.to_thread.run_sync(writer.finish)


async def _after(first: bytes, rest: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    yield first
    async for piece in rest:
        yield piece


async def _as_events(pieces: AsyncGenerator[bytes]) -> AsyncGenerator[Json]:
    async for piece in pieces:
        yield {"type": "speech.audio.delta", "audio": base64.b64encode(piece).decode()}
    yield {"type": "speech.audio.done"}
