"""What a provider's error says, and whether the request is worth sending again."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from ..errors import ModelError
from .base import TransientModelError

TRANSIENT_STATUSES = (408, 429, 502, 503, 504, 529)
TRANSIENT_KINDS = {
    *("overloaded_error", "rate_limit_error", "api_error"),  # Anthropic
    *("server_error", "server_is_overloaded", "rate_limit_exceeded"),  # OpenAI
    *("over_capacity", "tool_use_failed"),  # Groq, which itself refuses a model's broken call
    "INTERNAL",  # Gemini
    *map(str, TRANSIENT_STATUSES),
}
"""For a 500, which may be a lasting fault, and for errors in a stream, which have no status."""
OUT_OF_CREDIT = "insufficient_quota"
LONGEST_REASON = 300


def as_model_error(name: str, body: Any, response: httpx2.Response | None = None) -> ModelError:
    """Without a response, the error came in the stream."""
    error = _unwrapped(body)
    status, headers = (response.status_code, response.headers) if response else (200, {})
    reason = error.get("message") or (response and response.reason_phrase) or "no reason"
    how = "failed" if status < 400 else f"answered {status}"
    message = f"{name} {how}: {str(reason)[:LONGEST_REASON]}"
    kinds = {str(error.get(key)) for key in ("type", "code", "status")}
    advice, wait = headers.get("x-should-retry"), _retry_after(headers)
    if advice == "false" or OUT_OF_CREDIT in kinds:
        return ModelError(message)
    if advice == "true" or status in TRANSIENT_STATUSES or kinds & TRANSIENT_KINDS:
        return TransientModelError(message, wait)
    return ModelError(message)


def _unwrapped(body: Any) -> Mapping[str, Any]:
    match body:
        case {"message": _}:
            return dict(body)
        case [inner, *_] | {"error": inner} | {"detail": inner} | {"msg": inner}:
            return _unwrapped(inner)
        case str() if not body.lstrip().startswith("<"):  # a proxy's page of HTML says nothing
            return {"message": " ".join(body.split())}
    return {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
