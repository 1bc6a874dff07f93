"""`POST /v1/audio/transcriptions`."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any, Literal

import anyio.to_thread
import pydantic
from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import UploadFile

from antiphon_agents import AntiphonError, InputError
from antiphon_agents.transcription import decode_sound
from antiphon_pipeline.audio.pcm import AudioSegment, Waveform
from antiphon_pipeline.speech.base import (
    DUE_HEADER,
    LONGEST_TRANSCRIPTION_SECONDS,
    RATE,
    Hints,
    Speech,
)
from antiphon_pipeline.speech.whole import Segment, segments

from ..api.event_stream import EventStream
from ..bodies import limited
from ..errors import ApiError, Json, as_api_error, validate
from ..gateway import Gateway
from ..realtime.shapes import Shape, refused
from .transcripts import Format, as_response, whole_text
from .urgency import due_time, while_wanted

AT_ONCE = 2
"""Half an hour of sound takes 115 MB once it is decoded."""


class Form(Shape):
    model: str = ""
    language: str = ""
    languages: list[str] = []
    prompt: str = ""
    keywords: list[str] = []
    response_format: Format = "json"
    stream: bool = False
    temperature: float = 0
    timestamp_granularities: list[Literal["segment"]] = []
    chunking_strategy: Any = None
    include: Annotated[None, refused("log probabilities")] = None

    @pydantic.field_validator("stream")
    @classmethod
    def _check_format(cls, stream: bool, info: pydantic.ValidationInfo) -> bool:
        if stream and info.data.get("response_format") not in ("json", "text"):
            raise ValueError("only json and text can be streamed")
        return stream

    def hints(self, speech: Speech) -> Hints:
        only = self.languages[0] if len(self.languages) == 1 else ""
        language = (self.language or only).strip().lower().partition("-")[0]
        if language not in ("", "en") and not speech.transcriber.is_multilingual:
            message = "This server's transcriber knows only English."
            raise ApiError("unsupported_value", message, "language")
        return Hints(tuple(filter(None, self.keywords)), language or None, prompt=self.prompt)


def transcription_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(dependencies=[Depends(gateway.auth.guard("audio"))])
    room = asyncio.Semaphore(AT_ONCE)

    async def hear(data: bytes, form: Form) -> AsyncGenerator[Any]:
        """First the sound's length, by when it has proved readable, and then its segments."""
        async with room:
            waveform, speech = await _decode(data), await gateway.speech()
            hints = form.hints(speech)
            yield len(waveform) / RATE
            async for segment in segments(speech, waveform, hints):
                yield segment

    async def transcribe_turn(data: bytes, form: Form, due: float) -> Response:
        """Its sender has found the speech in it already."""
        waveform, speech = await _decode(data), await gateway.speech()
        if len(waveform) > LONGEST_TRANSCRIPTION_SECONDS * RATE:
            message = f"With {DUE_HEADER}, a sound may last {LONGEST_TRANSCRIPTION_SECONDS} s."
            raise ApiError("invalid_value", message, "file")
        audio = AudioSegment.from_waveform(waveform, RATE)
        words = await speech.transcriber.transcribe(audio, form.hints(speech), due)
        return as_response([Segment(0, audio.seconds, words)], audio.seconds, form.response_format)

    @router.post("/v1/audio/transcriptions")
    async def transcribe(request: Request) -> Response:
        data, form = await _read_form(limited(request, is_upload=True))
        await gateway.ready()
        if (due := due_time(request)) and not form.stream:
            return await while_wanted(request, transcribe_turn(data, form, due))
        hearing = hear(data, form)
        seconds = await anext(hearing)
        if form.stream:
            return EventStream(_as_events(hearing), {})
        heard = []
        async with aclosing(hearing):
            async for segment in hearing:
                heard.append(segment)
                if await request.is_disconnected():
                    break
        return as_response(heard, seconds, form.response_format)

    return router


async def _decode(data: bytes) -> Waveform:
    try:
        waveform: Waveform = await anyio.to_thread.run_sync(decode_sound, data)
    except InputError as error:
        raise ApiError("invalid_value", str(error), "file") from None
    return waveform


async def _as_events(hearing: AsyncGenerator[Segment]) -> AsyncGenerator[Json]:
    heard: list[Segment] = []
    try:
        async with aclosing(hearing):
            async for segment in hearing:
                delta = " " * bool(heard) + segment.words.text
                yield {"type": "transcript.text.delta", "delta": delta}
                heard.append(segment)
        yield {"type": "transcript.text.done", "text": whole_text(heard)}
    except AntiphonError as error:
        yield {"type": "error", "error": as_api_error(error).body}


async def _read_form(request: Request) -> tuple[bytes, Form]:
    async with request.form() as form:
        if not isinstance(file := form.get("file"), UploadFile):
            message = "Send a multipart form whose part 'file' is a sound file."
            raise ApiError("missing_required_parameter", message, "file")
        if not (data := await file.read()):
            raise ApiError("invalid_value", "The file is empty.", "file")
        fields = {
            key.partition("[")[0]: form.getlist(key) if key.endswith("[]") else form[key]
            for key in form.keys() - {"file"}
        }
    return data, validate(Form, fields)
