"""How a call begins: with the greeting, or with the answer that a returning caller is owed."""

import asyncio
import math
from contextlib import suppress

from antiphon_agents import Thread
from antiphon_agents.messages import INTERRUPTED
from antiphon_pipeline.session.engine import Engine, Refused
from antiphon_pipeline.session.events import Event, InReply, Outcome, ReplyEnded
from antiphon_pipeline.session.options import ReplyOptions

from ..calls.record import CallRecord
from .conversation import Conversation
from .reporter import Reporter

SETUP_SECONDS = 0.3
"""Frameworks send their settings, their history and their own request for an opening at once."""
LATE_REQUEST_SECONDS = 2.0
"""They also hold that request back until the greeting has been played."""


class Opening:
    """A client that asks for a response before anything is said is asking for the greeting."""

    def __init__(self, engine: Engine, conversation: Conversation, reporter: Reporter) -> None:
        self._engine, self._conversation, self._reporter = engine, conversation, reporter
        self._clock = asyncio.get_running_loop().time
        self._due: str | None = None
        """The greeting, until it begins."""
        self._greeting_id: str | None = None
        self._greeted_at = -math.inf
        self._waiting: ReplyOptions | None = None
        self._was_asked = self._has_commit = False

    def plan(self, greeting: str | None, thread: Thread, record: CallRecord) -> None:
        """A caller who has reconnected is not greeted again, but may be owed an answer."""
        messages = thread.messages if record.is_resumption else ()
        said = [m for m in messages if m.text and m.created_at >= record.first_at]
        if any(message.role == "user" for message in said):
            if said[-1].role == "user" or INTERRUPTED in said[-1].tags:
                self._engine.answer_when_free()
        elif all(INTERRUPTED in message.tags for message in said):
            self._due = greeting

    def note_commit(self) -> None:
        """The turn becomes an item only when its words are known."""
        self._has_commit = True

    def greet(self) -> None:
        greeting, self._due = self._due, None
        if greeting and not (self._has_input or "assistant" in self._conversation.roles):
            self._engine.recite(greeting)
            self._greeting_id = self._reporter.last_response_id

    def respond(self, options: ReplyOptions) -> None:
        """In place of the engine's `respond`, for a client's request."""
        if self._was_asked or options.overrides.is_aside:
            self._engine.respond(options)
            return
        self._was_asked, wants_opening = True, self._wants_opening(options)
        if self._greeting_id:
            self._waiting = options
        elif wants_opening and self._due and "assistant" not in self._conversation.roles:
            with self._reporter.answering(options):
                self.greet()
        elif wants_opening and self._clock() < self._greeted_at + LATE_REQUEST_SECONDS:
            self._reporter.respond_with_nothing(options)
        else:
            self._due = None
            self._engine.respond(options)

    def observe(self, event: Event) -> None:
        match event:
            case InReply(self._greeting_id, ReplyEnded(outcome)):
                self._greeting_id, options = None, self._waiting
                if outcome is Outcome.COMPLETED:
                    self._greeted_at = self._clock()
                is_overtaken = outcome in (Outcome.INTERRUPTED, Outcome.BROKEN_OFF)
                if options and not (is_overtaken or self._wants_opening(options)):
                    asyncio.get_running_loop().call_soon(self._respond_late, options)
                elif options:
                    self._reporter.respond_with_nothing(options)

    def _respond_late(self, options: ReplyOptions) -> None:
        with suppress(Refused):  # another reply has begun, which answers the same items
            self._engine.respond(options)

    @property
    def _has_input(self) -> bool:
        return self._has_commit or "user" in self._conversation.roles

    def _wants_opening(self, options: ReplyOptions) -> bool:
        return options.history is None and not self._has_input
