"""A caller who has no microphone: it plays its lines in real time, and notes what comes back."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from antiphon_agents import InputError
from antiphon_agents.environment import user_path
from antiphon_agents.transcription import decode_sound
from antiphon_pipeline.audio.pcm import AudioSegment

from ..errors import Json
from .caller import RATE, Caller
from .dialling import Dialler

CHUNK_SECONDS = 0.02
QUIET_SHARE = 0.05
"""Of a line's loudest chunk. Latency counts from the last one above it."""
UNNOTICED_SECONDS = 4
"""If no turn has begun by this long after a line, it was not heard as speech."""
SETTLE_SECONDS = 0.3


@dataclass
class ObservedReply:
    sound: list[AudioSegment] = field(default_factory=list)
    first_sound_at: float | None = None
    status: str = "in_progress"


@dataclass
class Observation:
    """What followed from one line."""

    spoke_until: float
    cut_in_on: ObservedReply | None = None
    item_ids: set[str] = field(default_factory=set)
    replies: list[ObservedReply] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    was_noticed: bool = False
    timed_out: bool = False

    @property
    def answers(self) -> list[ObservedReply]:
        """Without those that began in a pause of the line, and were cut off by the rest of it."""
        return [r for r in self.replies[:-1] if r.status != "cancelled"] + self.replies[-1:]

    @property
    def latency_ms(self) -> int | None:
        sounded = (reply.first_sound_at for reply in self.answers if reply.first_sound_at)
        after = next((at for at in sounded if at > self.spoke_until), None)
        return None if after is None else round((after - self.spoke_until) * 1000)


class ScriptedCaller:
    caller: Caller

    def __init__(self, patience_seconds: float) -> None:
        self.take = Observation(asyncio.get_running_loop().time())
        """The latest. The first has the greeting."""
        self._patience, self._reply = patience_seconds, ObservedReply(status="completed")
        self._unplayed: deque[tuple[AudioSegment, bool]] = deque()

    @asynccontextmanager
    async def calling(
        self, dialler: Dialler, agent: str | None, **binding: Any
    ) -> AsyncIterator[Self]:
        async with dialler.call(agent, self._note, **binding) as self.caller:
            playing = asyncio.create_task(self._keep_playing())
            try:
                yield self
            finally:
                playing.cancel()

    def begin_take(self) -> Observation:
        self.take = Observation(
            self.caller.clock(), self._reply if self.caller.is_being_answered else None
        )
        return self.take

    async def play(self, audio: AudioSegment) -> None:
        levels = [(chunk, chunk.samples.std()) for chunk in audio.chunks(CHUNK_SECONDS)]
        quiet = QUIET_SHARE * max((level for _, level in levels), default=0)
        self._unplayed.extend((chunk, level > quiet) for chunk, level in levels)
        await self.caller.until(lambda: not self._unplayed)

    async def write(self, text: str) -> None:
        self.take.was_noticed = True
        item = {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": text}],
        }
        if self.caller.is_being_answered:
            await self.caller.send("response.cancel")
        await self.caller.send("conversation.item.create", item=item)
        await self.caller.send("response.create")

    async def hear_out(self, *, after_a_line: bool) -> None:
        caller, take, began = self.caller, self.take, self.caller.clock()

        def is_over() -> bool:
            quiet_for = caller.clock() - max(began, caller.last_event_at)
            if caller.is_being_answered or caller.is_in_turn or quiet_for < SETTLE_SECONDS:
                return False
            if take.replies and take.replies[-1].status != "cancelled":
                return True
            return after_a_line and not take.was_noticed and quiet_for > UNNOTICED_SECONDS

        await self._wait(is_over)

    async def hear_for(self, seconds: float) -> None:
        """Until the reply has sounded for so long, or has ended."""

        def has_sounded() -> bool:
            reply = self.take.replies[-1] if self.take.replies else self.take.cut_in_on
            if not reply or reply.status != "in_progress":
                return bool(self.take.replies and reply and reply.status != "cancelled")
            return self.caller.clock() > (reply.first_sound_at or float("inf")) + seconds

        await self._wait(has_sounded)

    async def _wait(self, is_done: Callable[[], bool]) -> None:
        caller, began = self.caller, self.caller.clock()
        await caller.until(
            lambda: is_done() or caller.clock() > max(began, caller.last_event_at) + self._patience
        )
        self.take.timed_out = not is_done()

    async def _keep_playing(self) -> None:
        due, silence = self.caller.clock(), (AudioSegment.silence(CHUNK_SECONDS, RATE), False)
        while True:
            chunk, is_loud = self._unplayed.popleft() if self._unplayed else silence
            await asyncio.sleep((due := due + chunk.seconds) - self.caller.clock())
            await self.caller.append(chunk)
            if is_loud:
                self.take.spoke_until = self.caller.clock()

    def _note(self, event: Json) -> None:
        match event["type"]:
            case "input_audio_buffer.speech_started":
                self.take.was_noticed = True
            case "conversation.item.added":
                self.take.item_ids.add(event["item"]["id"])
            case "response.created":
                self._reply = ObservedReply()
                self.take.replies.append(self._reply)
            case "response.output_audio.delta":
                self._reply.sound.append(event["sound"])
                now = asyncio.get_running_loop().time()
                self._reply.first_sound_at = self._reply.first_sound_at or now
            case "response.done":
                self._reply.status = event["response"]["status"]
            case "error" if event["error"]["code"] != "response_cancel_not_active":
                self.take.errors.append(event["error"]["message"])


def read_sound(file: Path) -> AudioSegment:
    try:
        return AudioSegment.from_waveform(decode_sound(user_path(file).read_bytes(), RATE), RATE)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
