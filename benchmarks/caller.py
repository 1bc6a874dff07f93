"""A caller who knows only sound: a microphone that never stops, and an ear."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import numpy as np

from antiphon_pipeline.audio.pcm import AudioSegment

from .clips import RATE

CHUNK_SECONDS = 0.02
AUDIBLE = 0.01
ONE_SOUND_SECONDS = 0.4
"""Sounds closer together than this are the words of one reply."""
GAP_SECONDS = 0.02


def now() -> float:
    return asyncio.get_running_loop().time()


@dataclass
class Sound:
    start: float
    end: float


class Ear:
    """Plays audio as it arrives, with no buffer of its own, and notes when it is audible."""

    def __init__(self) -> None:
        self.sounds: list[Sound] = []
        self.gaps: list[float] = []
        """How long playback ran dry, each time that it did so inside a reply."""
        self._plays_until, self._reply = 0.0, ""

    def play(self, audio: AudioSegment, reply: str = "") -> None:
        start = max(now(), self._plays_until)
        if reply and reply == self._reply and start - self._plays_until > GAP_SECONDS:
            self.gaps.append(start - self._plays_until)
        self._plays_until, self._reply = start + audio.seconds, reply
        times = start + np.flatnonzero(np.abs(audio.waveform) > AUDIBLE) / audio.rate
        if len(times) and self.sounds and times[0] - self.sounds[-1].end < ONE_SOUND_SECONDS:
            self.sounds[-1].end = float(times[-1])
        elif len(times):
            self.sounds.append(Sound(float(times[0]), float(times[-1])))

    def clear(self) -> None:
        """Drop what has yet to be played."""
        self._plays_until, self._reply = now(), ""
        self.sounds = [Sound(s.start, min(s.end, now())) for s in self.sounds if s.start < now()]

    async def next_sound(self, after: float, patience: float) -> float | None:
        while not (later := [sound for sound in self.sounds if sound.start > after]):
            if now() > after + patience:
                return None
            await asyncio.sleep(0.05)
        return later[0].start

    async def silence(self, seconds: float) -> None:
        while self.sounds and (wait := self.sounds[-1].end + seconds - now()) > 0:
            await asyncio.sleep(wait)


class Caller:
    def __init__(self) -> None:
        self.ear = Ear()
        self.timings: list[dict[str, int]] = []
        """The server's own account of its stages. No headline figure uses it."""
        self._unsent: deque[AudioSegment] = deque()
        self._recorded_until = now()

    def say(self, audio: AudioSegment) -> float:
        """Returns when the audio begins."""
        begins = self._recorded_until + len(self._unsent) * CHUNK_SECONDS
        self._unsent.extend(audio.chunks(CHUNK_SECONDS))
        return begins

    async def run_microphone(self, send: Callable[[AudioSegment], Awaitable[None]]) -> None:
        """Each chunk leaves once its last sample has been spoken."""
        size = round(CHUNK_SECONDS * RATE)
        self._recorded_until = now()
        while True:
            samples = self._unsent.popleft().samples if self._unsent else np.zeros(0, np.int16)
            self._recorded_until += CHUNK_SECONDS
            await asyncio.sleep(self._recorded_until - now())
            await send(AudioSegment(np.pad(samples, (0, size - len(samples))), RATE))
