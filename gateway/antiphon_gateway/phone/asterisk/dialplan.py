"""The steps of a call, in words that a dialplan can cut apart and jump to."""

import base64
from contextlib import suppress

from fastapi.responses import PlainTextResponse
from starlette.datastructures import Headers

from ...auth import Auth, bearer_token
from ..steps import Dial, HangUp, Step, Talk
from ..webhooks import Dialect, Webhook


class Dialplan(Dialect):
    name, call_field, status_field = "asterisk", "Call", "Status"

    def __init__(self, auth: Auth) -> None:
        self._auth = auth

    async def verify(self, webhook: Webhook) -> None:
        await self.authenticate(webhook.headers, webhook.source)

    async def authenticate(self, headers: Headers, source: str) -> None:
        """Asterisk can send only a user and a password, so the API key is the password."""
        authorization = headers.get("authorization", "")
        key, (scheme, _, encoded) = bearer_token(authorization), authorization.partition(" ")
        with suppress(ValueError):
            if scheme.lower() == "basic":
                key = base64.b64decode(encoded).decode().partition(":")[2]
        (await self._auth.check(key, source)).require("calls")

    def respond(self, step: Step, home: str) -> PlainTextResponse:
        match step:
            case Talk(token):
                return PlainTextResponse(f"talk:{token}")
            case Dial(target):
                return PlainTextResponse(f"dial:{target}")
            case HangUp(is_busy):
                return PlainTextResponse("busy" if is_busy else "hangup")
