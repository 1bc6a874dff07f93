"""One call, whatever carries it: the client's events go in, and the engine's come out."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from antiphon_agents import Thread
from antiphon_agents.tools.handoff import in_charge
from antiphon_pipeline.audio.pcm import AudioSegment
from antiphon_pipeline.session.engine import Engine, Refused, Unavailable
from antiphon_pipeline.session.events import Emit, Event, InReply, ReplyEnded
from antiphon_pipeline.tasks import Tasks

from ..calls.record import CallRecord, Outcome
from ..errors import ApiError, Json
from ..limits import MEBIBYTE, Limits
from . import client_events as client
from .commands import Commands, Replay
from .conversation import Conversation
from .event_sender import EventSender
from .link import Link, Recipient, error_event, server_event
from .opening import SETUP_SECONDS
from .reporter import Reporter
from .session import Rules
from .shapes import Session
from .throttle import Throttle

LARGEST_BACKLOG = 32 * MEBIBYTE
"""In characters, of the events that wait behind an item's transcription."""
SMALLEST_COST = 4096


class Call:
    def __init__(
        self,
        rules: Rules,
        session: Session,
        thread: Thread,
        link: Link,
        create_engine: Callable[[Emit], Engine],
        record: CallRecord,
        limits: Limits,
    ) -> None:
        self.id, self.session_id, self.record = record.id, record.session_id, record
        self.agent, self.thread = rules.agent, thread
        self.event_sender = EventSender(link, thread, rules)
        self.setup_failure: ApiError | None = None
        """With one, the call only apologises, and then ends with it."""
        self.has_begun, self.has_ended = asyncio.Event(), asyncio.Event()
        self._rules, self._link, self._limits = rules, link, limits
        self._throttle, conversation = Throttle(limits), Conversation(thread)
        self._reporter = Reporter(session, conversation, self.event_sender)
        self.engine = create_engine(self._report)
        self.commands = Commands(
            rules, record, link, self.engine, conversation, self._reporter, self._throttle
        )
        self.observers: list[Emit] = [self.commands.observe]
        self.greeting = in_charge(rules.agent, thread).greeting
        self._failure: ApiError | Replay | None = None
        self._replayed_event: client.CreateItem | None = None
        self._one_at_a_time = asyncio.Lock()
        self._backlog, self._backlog_size = Tasks(), 0

    async def run(self, *pumps: Coroutine[Any, Any, None]) -> None:
        """Hold the call until it is hung up, or one of the transport's pumps ends."""
        kind = {"type": "session.updated"} if self._replayed_event else {}  # for its thread's id
        self.event_sender.send(self.created_event | kind)
        self._reporter.send_ours(
            "call.started", call_id=self.id, recorded=bool(self.record.recorded_until)
        )
        self.has_begun.set()
        record = self.record
        try:
            async with (
                asyncio.timeout(record.expires_at - record.created_at),
                self.engine.running(),
                self._backlog.running(),
            ):
                if self.setup_failure:
                    self._apologise(self.setup_failure)
                elif self._replayed_event:
                    await self.commands.carry_out(self._replayed_event, self._rules)
                elif self._reporter.session.type == "realtime":
                    self.commands.opening.plan(self.greeting, self.thread, record)
                await until_one_ends(self._greet(), *pumps, self.has_ended.wait())
        except* TimeoutError:
            minutes = (record.expires_at - record.first_at) / 60
            limit = f"The call reached its greatest length, {round(minutes, 2):g} minutes."
            self.end_with(ApiError("session_expired", limit), "expired")
        except* Unavailable as errors:
            self.end_with(ApiError("upstream_unavailable", str(errors.exceptions[0]), status=503))
        except* Exception:
            self.hang_up("failed")
            raise
        if isinstance(self._failure, Replay):
            raise self._failure
        if record.outcome in ("hung_up", "resumed") or self.setup_failure:
            self._reporter.send_ours("call.ended", reason=record.outcome)
        await self.event_sender.flush()
        if self._failure:
            raise self._failure

    def hang_up(self, outcome: Outcome = "ended") -> None:
        if not self.has_ended.is_set():
            outcome = outcome if self.has_begun.is_set() or outcome == "hung_up" else "unconnected"
            self.record.outcome, self.record.seen_at = outcome, time.time()
            self.has_ended.set()

    def end_with(self, error: ApiError | Replay, outcome: Outcome = "failed") -> None:
        """`run` raises it, so that the transport tells the client."""
        if not self.has_ended.is_set():
            self._failure = error
            self.hang_up(outcome)

    def take_over(self, first: "Call", event: client.CreateItem) -> None:
        """Before `run`, from the call that this one's client began its replay in."""
        self.commands.take_over(first.commands)
        self._replayed_event = event

    @property
    def created_event(self) -> Json:
        return server_event("session.created", session=self.commands.described_session)

    async def hear(self, audio: AudioSegment) -> None:
        with self._refusing(self._link):
            async with self._one_at_a_time:
                if not self.setup_failure:
                    await self.commands.hear(audio)

    async def receive(self, text: str | bytes, sender: Recipient | None = None) -> None:
        """Carry out one event, or answer its sender with an error."""
        with self._refusing(sender := sender or self._link):
            self._throttle.take_event(len(text))
            data = client.read_event(text, self._limits)
            event_id = data["event_id"][:512] if isinstance(data.get("event_id"), str) else None
            if data.get("type") == "antiphon.ping":
                sender.send(server_event("antiphon.pong"))
                return
            await self.has_begun.wait()
            with self._refusing(sender, event_id):
                event = client.parse_event(data, len(text), self._limits)
                await self._schedule(event, sender, max(len(text), SMALLEST_COST))

    async def _schedule(self, event: client.ClientEvent, sender: Recipient, size: int) -> None:
        """Events wait for a transcriber aside, so that pings and a cancel get through."""

        def leave_backlog(_: object) -> None:
            self._backlog_size -= size

        if self.setup_failure and not isinstance(event, client.SessionUpdate):
            return
        must_wait = self._backlog_size or client.needs_transcriber(event)
        if must_wait and isinstance(event, client.CancelResponse) and self._reporter.response:
            self.engine.cancel(event.response_id)
        elif must_wait and self._backlog_size < LARGEST_BACKLOG:
            self._backlog_size += size
            waiting = self._backlog.create_task(self._carry_out(event, sender))
            waiting.add_done_callback(leave_backlog)
            await asyncio.sleep(0)  # so that it has its place at the lock
        else:
            await self._carry_out(event, sender)

    async def _carry_out(self, event: client.ClientEvent, sender: Recipient) -> None:
        rules = self._rules if sender is self._link else self._rules.for_operator  # a sideband
        async with self._one_at_a_time:
            try:
                with self._refusing(sender, event.event_id):
                    await self.commands.carry_out(event, rules)
            except Replay as replay:
                self.end_with(replay, "resumed")
                await asyncio.Event().wait()  # the next event is for the next call

    @contextmanager
    def _refusing(self, sender: Recipient, event_id: str | None = None) -> Iterator[None]:
        try:
            yield
        except (Refused, ApiError) as raised:
            error = (
                ApiError(raised.code, str(raised), raised.param)
                if isinstance(raised, Refused)
                else raised
            )
            if self._throttle.is_ignored:
                self.end_with(error)
            else:
                sender.send(error_event(error, event_id))

    async def _greet(self) -> None:
        """A client that asks for our events knows of the greeting, so it gets it at once."""
        if self.record.transport == "websocket" and not self._reporter.session.antiphon.events:
            await asyncio.sleep(SETUP_SECONDS)
        async with self._one_at_a_time:
            self.commands.opening.greet()
        await self.has_ended.wait()

    def _apologise(self, failure: ApiError) -> None:
        def end_once_heard(event: Event) -> None:
            if isinstance(event, InReply) and isinstance(event.event, ReplyEnded):
                self.end_with(failure)

        if self._reporter.session.type == "realtime" and self.agent.apology:
            self.observers.append(end_once_heard)
            self.engine.recite(self.agent.apology)
        else:
            self.end_with(failure)

    def _report(self, event: Event) -> None:
        self._reporter.report(event)
        for observe in self.observers:
            observe(event)


async def until_one_ends(*pumps: Coroutine[Any, Any, Any]) -> None:
    tasks = Tasks()
    async with tasks.running():
        await asyncio.wait(map(tasks.create_task, pumps), return_when=asyncio.FIRST_COMPLETED)
