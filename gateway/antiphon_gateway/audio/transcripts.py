"""A transcript in each of its formats."""

import html
import zlib
from collections.abc import Sequence
from typing import Literal

from fastapi import Response
from fastapi.responses import JSONResponse, PlainTextResponse

from antiphon_agents.briefing import language_name
from antiphon_pipeline.speech.whole import Segment

from ..errors import Json

Format = Literal["json", "text", "srt", "vtt", "verbose_json"]


def whole_text(heard: Sequence[Segment]) -> str:
    return " ".join(segment.words.text for segment in heard)


def as_response(heard: Sequence[Segment], seconds: float, form: Format) -> Response:
    plain = {"text": whole_text(heard), "usage": {"type": "duration", "seconds": seconds}}
    code = next((each.words.language for each in heard if each.words.language), None)
    match form:
        case "json":
            return JSONResponse(plain | ({"languages": [{"code": code}]} if code else {}))
        case "verbose_json":
            language = language_name(code).lower() if code else "unknown"
            details = [_details(number, segment) for number, segment in enumerate(heard)]
            about = {"task": "transcribe", "language": language, "duration": seconds}
            return JSONResponse(about | plain | {"segments": details})
        case "text":
            return PlainTextResponse(f"{plain['text']}\n")
        case "srt":
            cues = (f"{n}\n{_span(s, ',')}\n{_line(s)}\n\n" for n, s in enumerate(heard, 1))
            return PlainTextResponse("".join(cues))
        case "vtt":
            cues = (f"{_span(s, '.')}\n{html.escape(_line(s), quote=False)}\n\n" for s in heard)
            return PlainTextResponse("WEBVTT\n\n" + "".join(cues))


def _details(number: int, segment: Segment) -> Json:
    words = segment.words
    return {
        "id": number,
        "seek": round(segment.start * 100),
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "text": words.text,
        "tokens": words.tokens,
        "temperature": 0,
        "avg_logprob": words.log_probability,
        "compression_ratio": len(words.text.encode()) / len(zlib.compress(words.text.encode())),
        "no_speech_prob": words.no_speech_probability,
    }


def _line(segment: Segment) -> str:
    return " ".join(segment.words.text.split())


def _span(segment: Segment, point: str) -> str:
    def stamp(seconds: float) -> str:
        whole, ms = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{ms:03}"

    return f"{stamp(segment.start)} --> {stamp(segment.end)}"
