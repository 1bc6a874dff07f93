"""Our side of a direct call: the browser has the audio, and we run tools and keep the thread."""

import asyncio
import logging

from antiphon_agents import Agent, Message, Thread, ToolCall, ToolResult
from antiphon_agents.realtime.upstream import Upstream
from antiphon_agents.realtime.wire import behaviour, recent_history

from ...session.options import ReplyOptions
from ...session.output import Output
from ...session.playout import Pace
from . import session
from .connection import Connection, Json, Lost, open_connection
from .engine import Bridge
from .responses import UpstreamResponse

logger = logging.getLogger(__name__)


class SidebandSession(Bridge):
    _carries_audio = False

    def __init__(self, agent: Agent, thread: Thread, upstream: Upstream, call_id: str) -> None:
        super().__init__(agent, thread, upstream, lambda _: None, pace=Pace(1))
        self.attached: asyncio.Future[None] = asyncio.Future()
        self._url = upstream.sideband_url(call_id)
        self._session = session.response_fields(self.agent, self.options.reply)
        self._has_ended, self._is_playing = asyncio.Event(), False
        self._is_quiet = asyncio.Event()
        self._is_quiet.set()

    @property
    def quiet(self) -> asyncio.Event:
        return self._is_quiet

    async def attend(self) -> None:
        """Until the call ends."""
        async with self.running():
            if self.agent.greeting:
                self.recite(self.agent.greeting)
            await self._has_ended.wait()

    async def _stay_connected(self) -> None:
        """A call that has ended refuses the next connection."""
        try:
            while True:
                await self._hold_connection()
        except Lost as error:
            if not self.attached.done():
                self.attached.set_exception(error)
        self._has_ended.set()

    async def _hold_connection(self) -> None:
        began, connection = asyncio.get_running_loop().time(), None
        try:
            async with open_connection(self._upstream, self._url) as connection:
                self._attach(connection)
                await self._follow(connection, None)
        except Lost:
            if not connection or asyncio.get_running_loop().time() - began < 1:
                raise

    def _attach(self, connection: Connection) -> None:
        self._connection = connection
        if not self.attached.done():
            self._item_sync.begin()
            self._item_sync.prepend(recent_history(self.agent, self._thread))
            self.attached.set_result(None)

    @property
    def _wanted_session(self) -> session.Flat:
        return behaviour(self.agent, self.options.reply.overrides)

    @property
    def _answers_turns(self) -> bool:
        """Whether upstream does is up to the browser."""
        return False

    def _is_clients(self, call: ToolCall, options: ReplyOptions) -> bool:
        return call.name not in self.agent.toolbox

    def _take_unasked(self, begun: UpstreamResponse) -> None:
        if begun.is_aside:
            begun.on_event = lambda _: None
        else:
            super()._take_unasked(begun)

    def interrupt(self) -> None:
        """Upstream does that, by the browser's settings."""

    def _cut_upstream(self, output: Output) -> None:
        """It plays the audio, so it knows."""

    def _take(self, event: Json) -> None:
        super()._take(event)
        kind = event["type"]
        if kind.startswith("output_audio_buffer."):
            self._is_playing = kind.endswith("started")
        elif kind == "conversation.item.done":
            self._record(event["item"])
        elif kind == "conversation.item.truncated":
            output = self._find_output(self._item_sync.ours(event["item_id"]) or "")
            if output:
                output.reported_seconds = event["audio_end_ms"] / 1000
                self._thread.replace(output.whole())
        is_quiet = self.inputs.quiet.is_set() and not self._is_playing
        self._is_quiet.set() if is_quiet else self._is_quiet.clear()

    def _record(self, item: Json) -> None:
        """What the caller typed, or a tool of the page returned."""
        texts = [part["text"] for part in item.get("content") or () if part.get("text")]
        if item.get("type") == "function_call_output":
            message = Message("tool", (ToolResult(item["call_id"], item["output"]),))
        elif item.get("role") == "user" and texts:
            message = Message.of("user", *texts)
        else:
            return
        if not self._item_sync.ours(item["id"]):
            self._item_sync.link(message.id, item["id"])
            self.add(message, before=None)
