"""Upstream's responses. A reply of ours has one for each round of tools."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from antiphon_agents.messages import new_id
from antiphon_agents.metrics import count_tokens

from ...session.usage import SpeechUsage, UnreportedUsage
from .connection import Json, Send

KEY = "antiphon"
"""In a response's metadata, it names the round that asked for it."""
AUDIO_TOKENS_PER_SECOND = 20
STALLED = "stalled"


@dataclass(eq=False)
class UpstreamResponse:
    on_event: Callable[[Json], None] | None
    """None once it has been abandoned."""
    request: Callable[[], Json | None] | None = None
    """None for a response that upstream began by itself. It gives None while it has to wait."""
    is_aside: bool = False
    key: str = field(default_factory=lambda: new_id("round"))
    is_sent: bool = False
    upstream_id: str | None = None
    heard_at: float = 0
    audio_seconds: float = 0
    text_deltas: int = 0
    reported: SpeechUsage | None = None
    outcome: asyncio.Future[Json | None] = field(default_factory=asyncio.Future)
    """The finished response, or None if the connection broke in the middle of it."""

    @property
    def usage(self) -> SpeechUsage:
        """Until upstream tells, the least that the output so far can have taken."""
        spoken = int(self.audio_seconds * AUDIO_TOKENS_PER_SECOND)
        return self.reported or SpeechUsage(0, spoken + self.text_deltas, spoken_tokens=spoken)


class UpstreamResponses:
    def __init__(
        self,
        send: Send,
        on_unasked: Callable[[UpstreamResponse], None],
        unreported: UnreportedUsage,
    ) -> None:
        self._send, self._on_unasked, self._unreported = send, on_unasked, unreported
        self._rounds: list[UpstreamResponse] = []
        self._is_live = False
        self._clock = asyncio.get_running_loop().time

    @property
    def is_busy(self) -> bool:
        return any(each.is_sent and not each.is_aside for each in self._rounds)

    def ask(self, wanted: UpstreamResponse) -> None:
        self._rounds.append(wanted)
        self.send_waiting()

    def abandon(self, unwanted: UpstreamResponse) -> None:
        unwanted.on_event = None
        if unwanted in self._rounds and not unwanted.is_sent:
            self._rounds.remove(unwanted)
        elif unwanted in self._rounds and unwanted.upstream_id:
            self._send("response.cancel", response_id=unwanted.upstream_id)

    def go_live(self) -> None:
        self._is_live = True
        self.send_waiting()

    def lose_connection(self) -> None:
        """What had not begun is asked for again."""
        self._is_live = False
        for each in list(self._rounds):
            each.is_sent = False
            if each.upstream_id or not each.on_event:
                self._finish(each, None)

    def fail_stalled(self, seconds: float) -> bool:
        """Whether any has been silent for that long. The connection is then of no more use."""
        stalled = [r for r in self._rounds if r.is_sent and self._clock() - r.heard_at >= seconds]
        for each in stalled:
            self._is_live = False
            self._finish(each, _failed({"code": STALLED, "message": f"silent for {seconds:g} s"}))
        return bool(stalled)

    def take(self, event: Json) -> None:
        response = event.get("response") or {}
        if event["type"] == "response.created":
            self._begin(response)
        upstream_id = event.get("response_id") or response.get("id")
        if not (found := next((r for r in self._rounds if r.upstream_id == upstream_id), None)):
            return
        found.heard_at = self._clock()
        if found.on_event:
            found.on_event(event)
        elif event["type"] == "response.output_item.added" and not found.is_aside:
            self._send("conversation.item.delete", item_id=event["item"]["id"])
        if event["type"] == "response.done":
            self._finish(found, response)

    def take_error(self, error: Json) -> bool:
        """False if it is about something else."""
        if not (found := next((r for r in self._rounds if r.key == error.get("event_id")), None)):
            return False
        found.is_sent = False
        is_early = error.get("code") == "conversation_already_has_active_response" and self.is_busy
        if not (is_early and found.on_event):
            self._finish(found, _failed(error))
        return True

    def _begin(self, response: Json) -> None:
        key = (response.get("metadata") or {}).get(KEY)
        if not (found := next((each for each in self._rounds if each.key == key), None)):
            is_aside = "conversation_id" in response and not response["conversation_id"]
            self._rounds.append(found := UpstreamResponse(None, is_aside=is_aside, is_sent=True))
            self._on_unasked(found)
        found.upstream_id = response["id"]
        if not found.on_event and found.request:
            self.abandon(found)

    def _finish(self, finished: UpstreamResponse, response: Json | None) -> None:
        self._rounds.remove(finished)
        if response and response.get("usage"):
            estimate, finished.reported = finished.usage, SpeechUsage.of_response(response)
            if not finished.on_event:  # its reply has ended, with the estimate
                self._unreported.add(finished.reported.without_output(estimate))
        count_tokens("upstream", finished.usage)
        if not finished.outcome.done():
            finished.outcome.set_result(response)
        self.send_waiting()

    def send_waiting(self) -> None:
        """Upstream takes one response at a time into its conversation."""
        for each in self._rounds if self._is_live else ():
            if each.request and not each.is_sent and (each.is_aside or not self.is_busy):
                if (request := each.request()) is None:
                    continue
                request["metadata"] = {KEY: each.key}
                each.is_sent, each.heard_at = True, self._clock()
                self._send("response.create", event_id=each.key, response=request)


def _failed(error: Json) -> Json:
    return {"status": "failed", "status_details": {"error": error}}
