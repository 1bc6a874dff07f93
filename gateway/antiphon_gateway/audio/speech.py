"""`POST /v1/audio/speech`."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Sequence
from typing import Literal

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from antiphon_pipeline.phrases import PhraseSplitter
from antiphon_pipeline.sound_files import FileFormat, SoundWriter
from antiphon_pipeline.speakable import speakable
from antiphon_pipeline.speech.base import OUTPUT_RATE, Voice

from ..api.event_stream import EventStream
from ..bodies import limited
from ..errors import ApiError, Json, read_object, validate
from ..gateway import Gateway
from ..realtime.session import check_voice
from ..realtime.shapes import Shape, VoiceName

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
    router = APIRouter(dependencies=[Depends(gateway.auth.require_operator)])

    @router.post("/v1/audio/speech")
    async def speak(request: Request) -> Response:
        asked = validate(SpeechRequest, read_object(await limited(request).body()))
        await gateway.ready()
        speech = await gateway.speech()
        if asked.voice:
            check_voice(asked.voice, gateway.engines.voice_names(speech), "voice")
        voice = speech.voice(asked.voice)
        if not (phrases := await anyio.to_thread.run_sync(_phrases, asked.input, voice.language)):
            raise ApiError("invalid_value", "There is nothing to say in this input.", "input")
        writer = await anyio.to_thread.run_sync(SoundWriter, asked.response_format, OUTPUT_RATE)
        pieces = _pieces(phrases, voice, asked.speed, writer)
        pieces = _after(await anext(pieces), pieces)  # so that a failing voice gets a status
        if asked.stream_format == "sse":
            return EventStream(_as_events(pieces), {})
        return StreamingResponse(pieces, media_type=writer.media_type)

    return router


def _phrases(text: str, language: str) -> list[str]:
    splitter = PhraseSplitter()
    phrases = (speakable(each, language, None) for each in splitter.feed(text) + splitter.flush())
    return list(filter(None, phrases))


async def _pieces(
    phrases: Sequence[str], voice: Voice, speed: float, writer: SoundWriter
) -> AsyncGenerator[bytes]:
    due = asyncio.get_running_loop().time() + BEHIND_CALLS_SECONDS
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
