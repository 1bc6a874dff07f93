"""Keeping one call's record and recording up to date. The call never waits for it."""

import asyncio
import logging
import time
from contextlib import suppress

import anyio.to_thread

from antiphon_agents import StorageError
from antiphon_agents.storage.write_queue import RETRY_SECONDS
from antiphon_pipeline.audio.pcm import AudioSegment
from antiphon_pipeline.audio.two_track import Mixer, TwoTrack
from antiphon_pipeline.session import events

from ..realtime.call import Call
from .log import CallLog

logger = logging.getLogger(__name__)

WRITE_SECONDS = 5
MOST_TURNS = 2000


class CallRecorder:
    def __init__(self, call: Call, log: CallLog, logged: asyncio.Task[None]) -> None:
        self._call, self._record, self._log, self._logged = call, call.record, log, logged
        self._tracks = TwoTrack() if self._record.recorded_until else None
        self._mixer: Mixer | None = None
        self._unwritten_parts: dict[int, bytes] = {}
        self._parts = self._written_turns = 0
        self._item_id = ""
        self._began = asyncio.get_running_loop().time()
        call.observers.append(self._observe)
        if self._tracks:
            call.commands.on_audio = self._hear

    async def keep(self) -> None:
        """Until the call has ended, and all is written."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(WRITE_SECONDS):
                    await self._call.has_ended.wait()
            is_last = self._call.has_ended.is_set()
            await self._mix(is_last=is_last)
            if is_last:
                break
            if self._unwritten_parts or len(self._record.turns) > self._written_turns:
                self._record.seen_at = time.time()
                await self._write()
        await self._logged
        while not await self._write():
            await asyncio.sleep(RETRY_SECONDS)

    @property
    def _seconds(self) -> float:
        return asyncio.get_running_loop().time() - self._began

    def _hear(self, audio: AudioSegment) -> None:
        if self._tracks:
            self._tracks.hear(audio, self._seconds)

    def _observe(self, event: events.Event) -> None:
        match event:
            case events.InReply(event=events.OutputAudio(audio)):
                if self._tracks:
                    self._tracks.say(audio, self._seconds)
            case events.InReply(event=events.OutputStarted(item_id)):
                self._item_id = item_id
            case events.TurnTimed(stages_ms) if len(self._record.turns) < MOST_TURNS:
                self._record.turns.append({"item_id": self._item_id, "stages_ms": stages_ms})

    async def _mix(self, *, is_last: bool) -> None:
        def mix() -> bytes:
            self._mixer = self._mixer or Mixer()
            return self._mixer.write(stretch, is_last=is_last)

        if self._tracks:
            stretch = self._tracks.take(self._seconds, is_last=is_last)
            self._unwritten_parts[self._parts] = await anyio.to_thread.run_sync(mix)
            self._parts += 1

    async def _write(self) -> bool:
        if not self._logged.done():
            return False
        turns = len(self._record.turns)
        try:
            await self._log.update(self._record, self._unwritten_parts)
        except StorageError as error:
            logger.warning("The record of call %s is not saved yet. %s", self._record.id, error)
            return False
        self._unwritten_parts, self._written_turns = {}, turns
        return True
