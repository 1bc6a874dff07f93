"""The words of one turn. A long turn is transcribed piece by piece while it goes on."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from antiphon_agents.messages import new_id

from ...audio.pcm import AudioSegment
from ...audio.ring_buffer import AudioRingBuffer
from ...session.events import Emit, InputText
from ...speech.base import FRAME_SAMPLES
from ...tasks import Tasks
from ...turns.machine import FRAME_MS

PIECE_MS = 5000
"""A pause after this much speech closes a piece."""
LONGEST_PIECE_MS = 16_000
LONG_PAUSE_MS = 3000
PRE_ROLL_MS = 320
CUT_SEARCH_MS = 2000

Transcribe = Callable[[AudioSegment], Coroutine[Any, Any, str | None]]


class Transcript:
    def __init__(
        self, start: int, buffer: AudioRingBuffer, transcribe: Transcribe, tasks: Tasks, emit: Emit
    ) -> None:
        self.item_id = new_id("item")
        self.start = start
        self.has_failed = False
        """Some of the words are lost, so none are used and no more are asked for."""
        self._buffer, self._transcribe, self._tasks, self._emit = buffer, transcribe, tasks, emit
        self._pieces: list[asyncio.Task[str]] = []
        self._tail: asyncio.Task[str] | None = None
        self._tail_start = self._tail_end = start

    def request(self, until: int) -> list[asyncio.Task[str]]:
        """The work that yields the words up to `until`, for `joined`."""
        self._drop_tail()
        self._tail, self._tail_end = self._begin(until), until
        return [*self._pieces, self._tail]

    def go_on(self, now: int) -> None:
        """Speech has resumed. What was transcribed in the pause is kept only if it is long."""
        is_long = self._tail_end - self._tail_start >= PIECE_MS
        if self._tail and (is_long or now - self._tail_end >= LONG_PAUSE_MS):
            self._keep(self._tail, next_start=max(self._tail_end, now - PRE_ROLL_MS))
            self._tail = None
        self._drop_tail()

    def keep_up(self, now: int) -> None:
        """Cut unbroken speech, since the transcriber takes only so much at a time."""
        if now - self._tail_start >= LONGEST_PIECE_MS:
            cut = self._quietest_moment(now - CUT_SEARCH_MS, now)
            self._keep(self._begin(cut), next_start=cut)

    def close(self) -> None:
        self._drop_tail()
        for piece in self._pieces:
            piece.cancel()

    def _quietest_moment(self, start: int, end: int) -> int:
        frames = self._buffer.between(start, end).waveform.reshape(-1, FRAME_SAMPLES)
        return start + int(frames.std(axis=1).argmin()) * FRAME_MS

    def _begin(self, until: int) -> asyncio.Task[str]:
        audio = self._buffer.between(self._tail_start, until)
        return self._tasks.create_task(self._words_in(audio))

    async def _words_in(self, audio: AudioSegment) -> str:
        text = None if self.has_failed else await self._transcribe(audio)
        self.has_failed |= text is None
        return text or ""

    def _keep(self, piece: asyncio.Task[str], next_start: int) -> None:
        self._pieces.append(self._tasks.create_task(self._report(piece, list(self._pieces))))
        self._tail_start = self._tail_end = next_start

    async def _report(self, piece: asyncio.Task[str], earlier: list[asyncio.Task[str]]) -> str:
        text, before = await piece, await joined(earlier)
        if text and not self.has_failed:
            self._emit(InputText(self.item_id, f" {text}" if before else text))
        return text

    def _drop_tail(self) -> None:
        if self._tail:
            self._tail.cancel()
            self._tail = None


async def joined(pieces: Iterable[asyncio.Task[str]]) -> str:
    return " ".join([text for piece in pieces if (text := await asyncio.shield(piece))])
