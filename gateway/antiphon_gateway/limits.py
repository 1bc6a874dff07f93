"""The operator's limits, and the refusal of what is past one. docs/limits.md describes each."""

from prometheus_client import Counter
from pydantic import BaseModel, Field

from .errors import JSON_DEPTH, ApiError

MEBIBYTE = 2**20

_refusals = Counter("antiphon_refusals", "What was refused, by the limit that it met.", ["limit"])


class Limits(BaseModel):
    max_calls: int = Field(200, ge=1)
    max_queue_seconds: float = Field(0.1, gt=0)
    max_load: float = Field(0.6, gt=0)
    longest_call_minutes: float = Field(240, gt=0, le=10_080)
    max_message_mb: float = Field(1, ge=0.05, le=16)
    max_upload_mb: float = Field(25, ge=0.05, le=1000)
    max_json_depth: int = Field(JSON_DEPTH, ge=8, le=128)
    max_events_per_second: float = Field(100, ge=1, le=10**6)
    max_audio_lead_seconds: float = Field(360, ge=5, le=10**6)
    max_mints_per_minute: int = Field(600, ge=1)
    max_failed_auths_per_minute: int = Field(30, ge=1)


def too_large(limit: str, code: str, message: str) -> ApiError:
    _refusals.labels(limit).inc()
    return ApiError(code, message, status=413)


def too_fast(limit: str, message: str, retry_seconds: int = 5) -> ApiError:
    _refusals.labels(limit).inc()
    return ApiError("rate_limit_exceeded", message, status=429, retry_seconds=retry_seconds)


def no_room(limit: str, code: str, message: str) -> ApiError:
    _refusals.labels(limit).inc()
    return ApiError(code, message, status=503)
