"""The shell around the turn machine: it feeds in frames and carries out the effects."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .. import turns
from ..audio import Audio, Resampler, Samples, join
from ..echo import EchoGate
from ..engine import check_commit
from ..events import Emit, SpeechStarted, SpeechStopped
from ..options import TurnDetection
from ..speech.base import FRAME_SAMPLES, RATE, Speech
from ..tasks import Tasks
from ..turns import Action, Signal
from .hearing import Hearing
from .share import Share
from .stopwatch import Stopwatch
from .tape import Tape
from .transcript import Transcript, joined

STALL_SECONDS = 0.7
"""Longer than a network hiccup, and added to the length of the client's chunks."""
LONGEST_CHUNK_ALLOWANCE_SECONDS = 0.5
BLOCK_SECONDS = 1.0
SPEECH_LIKE = 0.2
AUDIBLE_SHARE = 0.05
"""Of the turn's loudest frame. The detector goes on reporting speech a little after it ends."""


@dataclass(frozen=True)
class Heard:
    text: str
    item_id: str
    stopwatch: Stopwatch


class Dialogue(Protocol):
    """The side that answers."""

    @property
    def expects_backchannels(self) -> bool: ...

    def interrupt(self) -> None: ...

    def draft(self, heard: Heard) -> None: ...

    def drop_draft(self) -> None: ...

    def take_turn(self, heard: Heard, audio: Audio, seconds: float, *, respond: bool) -> None: ...


class Listener:
    def __init__(
        self,
        speech: Speech,
        share: Share,
        dialogue: Dialogue,
        tasks: Tasks,
        emit: Emit,
        may_speak: asyncio.Event,
    ) -> None:
        """It keeps `may_speak` clear while the caller may be interrupting."""
        self.hearing = Hearing(speech, share, emit)
        self.echo = EchoGate()
        self.may_speak, self.settled, self.quiet = may_speak, asyncio.Event(), asyncio.Event()
        self._dialogue, self._tasks, self._emit = dialogue, tasks, emit
        self._loop = asyncio.get_running_loop()
        self._detector, self._right_of_way = speech.new_detector(), speech.right_of_way
        self._resampler, self._tape, self._unframed = Resampler(RATE), Tape(), join([])
        self.received_ms = self._client_took_ms = 0.0
        self._last_sound_at = self._loudest = 0.0
        self._state = turns.State()
        self._events: deque[turns.Event] = deque()
        self._can_go_on = asyncio.Event()
        self._transcript = self._new_transcript(0)
        self._heard: Heard | None = None
        self._judging: asyncio.Task[None] | None = None
        self._stall: asyncio.TimerHandle | None = None
        self._show_state()

    def configure(self, detection: TurnDetection | None) -> None:
        self._step(turns.Configured(detection))

    def set_replying(self, active: bool) -> None:
        self._step(turns.Replying(active))

    async def hear(self, audio: Audio) -> None:
        self.stop_watching()
        self.received_ms += audio.seconds * 1000
        for block in audio.chunks(BLOCK_SECONDS):
            await self._hear_block(block)
        allowance = min(audio.seconds, LONGEST_CHUNK_ALLOWANCE_SECONDS)
        self._stall = self._loop.call_later(STALL_SECONDS + allowance, self._step, Signal.STALLED)

    async def commit(self) -> None:
        await self._can_go_on.wait()
        check_commit(self.received_ms - max(self._client_took_ms, self._state.taken_until))
        self._client_took_ms = self.received_ms
        self._step(Signal.COMMIT)
        await self._can_go_on.wait()

    def clear(self) -> None:
        self._client_took_ms = self.received_ms
        self._step(Signal.CLEAR)

    def stop_watching(self) -> None:
        """Stop waiting for frames to stall."""
        if self._stall:
            self._stall.cancel()

    async def _hear_block(self, block: Audio) -> None:
        arrived_at = self._loop.time()
        samples = join([self._unframed, self._resampler.feed(block).samples])
        whole, self._unframed = np.split(samples, [len(samples) - len(samples) % FRAME_SAMPLES])
        if len(whole):
            frames = whole.reshape(-1, FRAME_SAMPLES)
            probabilities = await self._detector.speech_probabilities(Audio(frames, RATE).waveform)
            for frame, probability in zip(frames, probabilities, strict=True):
                await self._can_go_on.wait()
                self._hear_frame(frame, probability, arrived_at)

    def _hear_frame(self, frame: Samples, probability: float, arrived_at: float) -> None:
        self._tape.record(frame)
        waveform, speech_like = Audio(frame, RATE).waveform, probability > SPEECH_LIKE
        if self.echo.is_echo(waveform, sounds_like_speech=speech_like, now=arrived_at):
            probability = 0.0
        elif speech_like:
            level = float(waveform.std())
            self._loudest = max(self._loudest, level)
            if level >= self._loudest * AUDIBLE_SHARE:
                self._last_sound_at = arrived_at
        self._step(turns.Frame(probability))
        if self._state.turn and not self._state.turn.paused:
            self._transcript.keep_up(self._state.now)

    def _step(self, event: turns.Event) -> None:
        """Effects can cause events, which wait until the effects before them are done."""
        self._events.append(event)
        if len(self._events) == 1:
            while self._events:
                self._state, effects = turns.step(self._state, self._events[0])
                for effect in effects:
                    self._carry_out(effect)
                self._events.popleft()
            self._show_state()

    def _show_state(self) -> None:
        state = self._state
        if state.turn:
            self._right_of_way.claim()
        for flag, is_set in (
            (self.may_speak, not state.holds_reply),
            (self.settled, state.settled),
            (self.quiet, state.turn is None),
            (self._can_go_on, not state.needs_verdict),
        ):
            flag.set() if is_set else flag.clear()

    def _carry_out(self, effect: turns.Effect) -> None:
        match effect:
            case turns.Open(start):
                self._transcript = self._new_transcript(start)
            case turns.Transcribe(until):
                self._forget_words()
                pieces = self._transcript.request(until)
                self._judging = self._tasks.create_task(self._judge(pieces, until))
            case Action.GO_ON:
                self._forget_words()
                self._transcript.go_on(self._state.now)
            case Action.ANNOUNCE:
                self._emit(SpeechStarted(self._transcript.item_id, self._transcript.start))
            case Action.INTERRUPT:
                self._dialogue.interrupt()
            case Action.DRAFT if self._heard:
                self._dialogue.draft(self._heard)
            case turns.Close():
                self._close(effect)

    async def _judge(self, pieces: list[asyncio.Task[str]], until: int) -> None:
        stopwatch = Stopwatch(self._last_sound_at or self._loop.time())
        stopwatch.lap("detection")
        text = await joined(pieces)
        audio = self._tape.between(self._transcript.start, until)
        over_reply = self._dialogue.expects_backchannels
        voiced_ms = self._state.turn.voiced_ms if self._state.turn else 0
        verdict = await self.hearing.judge(text, audio, voiced_ms, over_reply=over_reply)
        stopwatch.lap("transcription")
        self._heard, self._judging = Heard(text, self._transcript.item_id, stopwatch), None
        self._step(turns.Judged(until, verdict))

    def _close(self, close: turns.Close) -> None:
        transcript, now = self._transcript, self._state.now
        if close.announced:
            self._emit(SpeechStopped(transcript.item_id, now))
        if close.committed:
            heard = self._heard or Heard("", transcript.item_id, Stopwatch(self._loop.time()))
            audio, seconds = (
                self._tape.between(transcript.start, now),
                (now - transcript.start) / 1000,
            )
            self._dialogue.take_turn(heard, audio, seconds, respond=close.respond)
        self._forget_words()
        transcript.close()
        self._last_sound_at = self._loudest = 0.0

    def _forget_words(self) -> None:
        if self._judging:
            self._judging.cancel()
        self._heard = self._judging = None
        self._dialogue.drop_draft()

    def _new_transcript(self, start: int) -> Transcript:
        return Transcript(start, self._tape, self.hearing.transcribe, self._tasks, self._emit)
