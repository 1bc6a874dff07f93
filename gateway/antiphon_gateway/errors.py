"""Errors for clients, in the shape that OpenAI's SDKs read."""

import logging
from typing import Any, TypeVar

import pydantic
import pydantic_core
from fastapi.responses import JSONResponse

from antiphon_agents import AntiphonError, InputError, StorageError
from antiphon_agents.errors import BusyError

logger = logging.getLogger(__name__)

Json = dict[str, Any]
Shape = TypeVar("Shape", bound=pydantic.BaseModel)

JSON_DEPTH = 64
CODES = {"missing": "missing_required_parameter", "extra_forbidden": "unknown_parameter"}


class ApiError(Exception):
    def __init__(
        self,
        code: str,
        message: str,
        param: str | None = None,
        status: int = 400,
        retry_seconds: int = 5,
    ) -> None:
        super().__init__(message)
        self.code, self.param, self.status = code, param, status
        self._retry_seconds = retry_seconds

    @property
    def body(self) -> Json:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"type": kind, "code": self.code, "message": str(self), "param": self.param}

    @property
    def response(self) -> JSONResponse:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        if self.status in (429, 503):
            headers["Retry-After"] = str(self._retry_seconds)
        return JSONResponse({"error": self.body}, self.status, headers)


def unsupported(what: str, param: str) -> ApiError:
    return ApiError("unsupported_value", f"This server does not support {what}.", param)


def as_api_error(error: ApiError | AntiphonError) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, InputError):
        return ApiError("invalid_value", str(error))
    if isinstance(error, BusyError):
        return ApiError("rate_limit_exceeded", str(error), status=429)
    logger.error("%s", error)  # its details are not the client's business
    if isinstance(error, StorageError):
        return ApiError("server_error", "The server's database is unavailable.", status=503)
    return ApiError("server_error", "The agent is not ready; see the server's log.", status=500)


def read_object(text: str | bytes, max_depth: int = JSON_DEPTH) -> Json:
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise ApiError("invalid_json", f"This is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise ApiError("invalid_json", "Expected a JSON object.")
    if _is_deeper(value, max_depth):
        raise ApiError("invalid_json", f"The JSON is nested more than {max_depth} deep.")
    return value


def _is_deeper(value: Json, depth: int) -> bool:
    level: list[Any] = [value]
    while level and depth:
        inside = (part for one in level for part in (one.values() if type(one) is dict else one))
        level, depth = [part for part in inside if isinstance(part, dict | list)], depth - 1
    return bool(level)


def validate(shape: type[Shape], data: Any, *where: str) -> Shape:
    """`where` is the path to `data` in the client's message."""
    try:
        return shape.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        param = ".".join([*where, *_path(first["loc"], data, first["type"] == "missing")])
        code = CODES.get(first["type"], "invalid_value")
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise ApiError(code, f"Invalid '{param}': {problem}.", param) from None


def _path(location: tuple[int | str, ...], data: Any, ends_missing: bool) -> list[str]:
    """Pydantic's location, less the names that it gives to a union's members."""
    path = []
    for key in location:
        is_index = isinstance(data, list) and isinstance(key, int)
        if is_index or (isinstance(data, dict) and key in data):
            path.append(str(key))
            data = data[key]
    return [*path, str(location[-1])] if ends_missing else path
