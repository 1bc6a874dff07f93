"""Who gets a call's events, and when. No turn is acknowledged before it is stored."""

import asyncio
from collections import deque

from antiphon_agents import Thread

from ..errors import Json
from .link import Link, Recipient
from .session import Rules

AUDIO = "response.output_audio.delta"
TRANSCRIPT_EVENTS = {
    f"conversation.item.input_audio_transcription.{stage}" for stage in ("delta", "completed")
}
"""The protocol lets these come at any time, so the reply's events overtake them."""
CLOSING_EVENTS = {
    "response.output_audio_transcript.done",
    "response.output_text.done",
    "response.done",
}
"""Whatever follows one of these waits behind it."""
PLAIN_FAILURE = "The agent could not answer. Please try again."


class EventSender:
    """The caller's link, whose events also go to any sidebands."""

    def __init__(self, caller: Link, thread: Thread, rules: Rules) -> None:
        """A link of our own, as on the phone, has nobody to acknowledge to and never waits."""
        self.caller = caller
        self.watchers: list[Recipient] = []
        self._writes, self._rules = thread.writes, rules
        self._held: deque[Json] = deque()
        self._closing_events_held = 0
        self._releasing: asyncio.Task[None] | None = None

    def send(self, event: Json) -> None:
        kind = event["type"]
        if self._rules.is_our_own:
            self.caller.send(event)
        acknowledges = kind in TRANSCRIPT_EVENTS or kind in CLOSING_EVENTS
        if self._closing_events_held or (
            acknowledges and (self._held or not self._writes.is_durable)
        ):
            self._hold(event)
        else:
            self._deliver(event)

    async def flush(self) -> None:
        if self._releasing:
            await asyncio.wait([self._releasing])

    def _hold(self, event: Json) -> None:
        if event["type"] == AUDIO:  # which never waits for the database
            self._writes.spool_now()
        if not self._held:
            self._releasing = asyncio.create_task(self._release())
        self._held.append(event)
        self._closing_events_held += event["type"] in CLOSING_EVENTS

    async def _release(self) -> None:
        while count := len(self._held):
            await self._writes.until_durable()
            for _ in range(count):
                event = self._held.popleft()
                self._closing_events_held -= event["type"] in CLOSING_EVENTS
                self._deliver(event)

    def _deliver(self, event: Json) -> None:
        if not self._rules.is_our_own:
            self.caller.send(event if self._rules.sees_errors else _without_details(event))
        if event["type"] != AUDIO:
            for watcher in self.watchers:
                watcher.send(event)


def _without_details(event: Json) -> Json:
    """A failure's own message may name a model, or quote its server."""
    match event:
        case {"type": "error", "error": error}:
            return event | {"error": error | {"message": PLAIN_FAILURE}}
        case {"type": "response.done", "response": {"status_details": {"error": error} as details}}:
            details = details | {"error": error | {"message": PLAIN_FAILURE}}
            return event | {"response": event["response"] | {"status_details": details}}
    return event
