"""Reading a request's body, up to a limit."""

from fastapi import Request
from starlette.types import Message

from .errors import ApiError


def limited(request: Request, mebibytes: int = 1) -> Request:
    """The request, with a body that stops being read at the limit."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > mebibytes * 2**20:
            limit = f"The limit for this request is {mebibytes} MiB."
            raise ApiError("request_too_large", limit, status=413)
        return message

    return Request(request.scope, receive)
