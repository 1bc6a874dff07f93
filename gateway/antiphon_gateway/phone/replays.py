"""Telling a carrier's retry of a webhook from a stranger's replay of it, on any replica.

A retry gets the step that the first request got. A replay never gets a new stream token.
"""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from typing import get_args

from ..keys import digest_of
from .steps import STREAM_SECONDS, HangUp, Step, Steps, Talk

logger = logging.getLogger(__name__)

FOR_GOOD = 100 * 365 * 86_400
STEP_SECONDS = 600
KINDS_OF_STEP = {kind.__name__: kind for kind in get_args(Step)}


@dataclass(frozen=True)
class Signature:
    value: bytes
    """The same for every request that passes on the strength of this signature."""
    seconds: float = FOR_GOOD
    """How long it would pass. One that covers no time never stops."""


class ReplayGuard:
    def __init__(self, steps: Steps) -> None:
        self._steps, self._tickets = steps, steps.tickets

    async def is_fresh(self, signature: Signature, request: str) -> bool:
        """Whether the signature is new, or has just come with this very request.

        A call's id would not do: Twilio and Plivo sign the fields run together, so they can be cut
        up anew, and Telnyx does not sign the address.
        """
        use = {"request": digest_of(request), "at": time.time()}
        first = await self._tickets.claim(f"signed:{signature.value.hex()}", use, signature.seconds)
        is_recent = time.time() - first["at"] <= STREAM_SECONDS
        return bool(is_recent and first["request"] == use["request"])

    async def decide_once(self, request: str, decide: Callable[[], Awaitable[Step]]) -> Step:
        """A stream that has since been opened, or has expired, is not given again."""
        key, ours = f"step:{request}", None
        if not (stored := await self._tickets.read(key)):
            ours = await decide()
            content = {"kind": type(ours).__name__, "fields": asdict(ours)}
            stored = await self._tickets.claim(key, content, STEP_SECONDS)
        step: Step = KINDS_OF_STEP[stored["kind"]](**stored["fields"])
        if step == ours:
            return step
        if isinstance(ours, Talk):  # a retry overtook this request
            await self._steps.withdraw(ours.token)
        if isinstance(step, Talk) and not await self._steps.is_waiting(step.token):
            return refuse_replay()
        return step


def refuse_replay() -> Step:
    logger.warning("A carrier's webhook came again, too late for a retry, and was refused.")
    return HangUp()
