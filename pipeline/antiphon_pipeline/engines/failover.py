"""A call on the bridge that moves to the cascade if upstream stays down."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from antiphon_agents import Message

from ..audio.pcm import AudioSegment
from ..session.engine import Refused, Unavailable
from ..session.events import Emit, Event, SpeechStarted, SpeechStopped
from ..session.options import CallOptions, PendingReply, ReplyOptions
from .bridge.engine import Bridge
from .cascade.engine import Cascade

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 3


class Failover:
    def __init__(
        self, bridge: Callable[..., Bridge], cascade: Callable[[Emit], Cascade], emit: Emit
    ) -> None:
        self._bridge = bridge(emit, patience_seconds=PATIENCE_SECONDS, has_fallback=True)
        self._new_cascade = cascade
        self._engine: Bridge | Cascade = self._bridge
        self._emit, self._offset_ms = emit, 0
        self._has_ended, self._may_hear = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._run())
            await self._may_hear.wait()
            try:
                yield
            finally:
                self._has_ended.set()

    async def _run(self) -> None:
        try:
            async with self._bridge.running():
                self._may_hear.set()
                try:
                    await self._has_ended.wait()
                finally:
                    pending_reply = self._bridge.pending_reply
        except* Unavailable:
            logger.warning("A call goes on with the cascade.")
        if not self._has_ended.is_set():
            await self._run_cascade(pending_reply)

    async def _run_cascade(self, pending_reply: PendingReply | None) -> None:
        inputs = self._bridge.inputs
        self._may_hear.clear()
        cascade = self._engine = self._new_cascade(self._emit_in_call_time)
        cascade.configure(self._bridge.options)
        unheard = inputs.untaken_audio
        inputs.clear()  # the cascade finds an open turn anew
        self._offset_ms = round(inputs.received_ms - unheard.seconds * 1000)
        async with cascade.running():
            async with cascade.holding_input():
                await cascade.hear(unheard)
                self._may_hear.set()
                for message, audio in inputs.untranscribed:
                    try:
                        inputs.finish(message.id, await cascade.transcribe(audio))
                    except Refused:
                        inputs.finish(message.id, None)
                cascade.take_over(self._bridge, pending_reply)
            await self._has_ended.wait()

    def _emit_in_call_time(self, event: Event) -> None:
        if isinstance(event, SpeechStarted | SpeechStopped):
            event = replace(event, at_ms=event.at_ms + self._offset_ms)
        self._emit(event)

    def configure(self, options: CallOptions) -> None:
        self._engine.configure(options)

    async def hear(self, audio: AudioSegment) -> None:
        await self._may_hear.wait()
        await self._engine.hear(audio)

    async def commit_input(self) -> None:
        await self._may_hear.wait()
        await self._engine.commit_input()

    def clear_input(self) -> None:
        self._engine.clear_input()

    async def transcribe(self, audio: AudioSegment) -> str:
        return await self._engine.transcribe(audio)

    def add(self, message: Message, before: str | None) -> None:
        self._engine.add(message, before)

    def remove(self, item_id: str) -> None:
        self._engine.remove(item_id)

    def respond(self, options: ReplyOptions) -> None:
        self._engine.respond(options)

    def answer_when_free(self) -> None:
        self._engine.answer_when_free()

    def recite(self, text: str) -> None:
        self._engine.recite(text)

    def interrupt(self) -> None:
        self._engine.interrupt()

    def cancel(self, reply_id: str | None = None) -> None:
        self._engine.cancel(reply_id)

    def truncate(self, item_id: str, heard_ms: int) -> None:
        self._engine.truncate(item_id, heard_ms)

    def recording(self, item_id: str) -> AudioSegment | None:
        return self._engine.recording(item_id) or self._bridge.recording(item_id)
