"""The routes at which a carrier or a dialplan asks for a call's next step."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers, QueryParams

from antiphon_agents import StorageError

from ..bodies import limited
from ..errors import ApiError
from ..network import source_of
from .replays import ReplayGuard, Signature, refuse_replay
from .steps import Step, Steps

logger = logging.getLogger(__name__)

NEXT, DIALLED = "/next", "/dialled"


@dataclass(frozen=True)
class Webhook:
    home: str
    """The address of the dialect's first webhook, as its sender reaches it."""
    url: str
    headers: Headers
    body: bytes
    form: QueryParams
    source: str

    @property
    def request(self) -> str:
        """What a retry has in common with the first attempt, even if it is signed anew."""
        return repr((self.url.removeprefix(self.home), sorted(self.form.multi_items())))


class Dialect(ABC):
    name: ClassVar[str]
    call_field = "CallSid"
    status_field = "DialCallStatus"

    @abstractmethod
    async def verify(self, webhook: Webhook) -> Signature | None:
        """Raises ApiError. Gives None if the sender showed a key, and signed nothing."""

    @abstractmethod
    def respond(self, step: Step, home: str) -> Response: ...

    def numbers(self, form: QueryParams) -> tuple[str, str]:
        """The caller's, and the one that was dialled."""
        return form.get("From", ""), form.get("To", "")

    def call_key(self, webhook: Webhook) -> str:
        if not (call_id := webhook.form.get(self.call_field)):
            message = f"The form has no {self.call_field}."
            raise ApiError("missing_required_parameter", message, self.call_field)
        return f"{self.name}:{call_id}"


def add_webhook(
    router: APIRouter,
    dialect: Dialect,
    steps: Steps,
    path: str,
    decide: Callable[[Webhook], Awaitable[Step]],
) -> None:
    guard = ReplayGuard(steps)

    async def decide_signed(webhook: Webhook, signature: Signature) -> Step:
        request = f"{dialect.name}:{webhook.request}"
        # NEXT gives no token, and Telnyx may sign it just as it signed the call's first request.
        if not await guard.is_fresh(signature, request) and path != NEXT:
            return refuse_replay()
        return await guard.decide_once(request, partial(decide, webhook))

    @router.post(f"/phone/{dialect.name}{path}")
    async def step(request: Request) -> Response:
        webhook = await _read(request, dialect, path, steps.phone_router.settings.public_url)
        signature = await dialect.verify(webhook)
        try:
            decided = await (decide_signed(webhook, signature) if signature else decide(webhook))
            return dialect.respond(decided, webhook.home)
        except StorageError as error:
            logger.error("A phone call cannot be taken. %s", error)
            return dialect.respond(steps.turn_away(is_ringing=not path), webhook.home)


def webhook_routes(dialect: Dialect, steps: Steps) -> APIRouter:
    async def answer(webhook: Webhook) -> Step:
        visit = steps.phone_router.visit(*dialect.numbers(webhook.form))
        return await steps.answer(visit, dialect.call_key(webhook))

    async def after_stream(webhook: Webhook) -> Step:
        return await steps.after_stream(dialect.call_key(webhook))

    async def after_dial(webhook: Webhook) -> Step:
        status = webhook.form.get(dialect.status_field, "")
        return await steps.after_dial(dialect.call_key(webhook), status)

    router = APIRouter()
    for path, decide in {"": answer, NEXT: after_stream, DIALLED: after_dial}.items():
        add_webhook(router, dialect, steps, path, decide)
    return router


async def _read(request: Request, dialect: Dialect, path: str, public_url: str | None) -> Webhook:
    # Anyone may name the scheme, since a wrong one only spoils the signature.
    scheme = request.headers.get("x-forwarded-proto", request.url.scheme)
    own = request.url.replace(scheme=scheme, path=request.scope["root_path"], query="")
    root = public_url or str(own)
    home, query = f"{root}/phone/{dialect.name}", request.url.query
    url = f"{home}{path}?{query}" if query else home + path
    body = await limited(request).body()
    form = QueryParams(body.decode(errors="replace"))
    return Webhook(home, url, request.headers, body, form, source_of(request))
