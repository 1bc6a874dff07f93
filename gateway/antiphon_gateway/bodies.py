"""Reading a request's body, within the limits."""

from fastapi import Request
from starlette.types import Message

from .errors import Json, Shape, read_object, validate
from .limits import MEBIBYTE, Limits, too_large

WRAPPING_BYTES = 2**16
"""For the form or the JSON around an upload."""


def limited(request: Request, *, is_upload: bool = False) -> Request:
    """The request, with a body that stops being read at the limit."""
    setting, received = "max_upload_mb" if is_upload else "max_message_mb", 0
    mebibytes = getattr(_limits_of(request), setting)

    def check(size: float) -> None:
        if size > mebibytes * MEBIBYTE + is_upload * WRAPPING_BYTES:
            message = f"The limit for this request is {mebibytes:g} MiB."
            raise too_large(setting, "request_too_large", message)

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        check(received := received + len(message.get("body", b"")))
        return message

    if (announced := request.headers.get("content-length", "")).isdecimal():
        check(float(announced))
    return Request(request.scope, receive)


def read_json(request: Request, text: bytes) -> Json:
    """Nothing at all counts as an empty object."""
    return read_object(text.strip() or b"{}", _limits_of(request).max_json_depth)


async def read_body(request: Request, shape: type[Shape]) -> Shape:
    return validate(shape, read_json(request, await limited(request).body()))


def _limits_of(request: Request) -> Limits:
    limits: Limits = request.app.state.limits
    return limits
