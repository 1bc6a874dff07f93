"""The shell around the turn machine: it feeds in frames and carries out the effects.

While a turn waits for its transcript, later input waits in a backlog, and the call goes on.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ...audio.pcm import AudioSegment, Resampler, Samples, join
from ...audio.ring_buffer import AudioRingBuffer
from ...session.engine import SHORTEST_COMMIT_MS, check_commit
from ...session.events import Emit, SpeechStarted, SpeechStopped
from ...session.output import REACTION_SECONDS
from ...speech.base import FRAME_SAMPLES, RATE, Speech
from ...tasks import Tasks
from ...turns import machine as turns
from ...turns.detection import TurnDetection
from ...turns.echo import EchoGate
from ...turns.machine import Action, Signal, Verdict
from .quota import InferenceQuota
from .recognizer import Recognizer
from .stage_timer import StageTimer
from .transcript import Transcript, joined

STALL_SECONDS = 0.7
"""Longer than a network hiccup, and added to the length of the client's chunks."""
LONGEST_CHUNK_ALLOWANCE_SECONDS = 0.5
BLOCK_SECONDS = 1.0
SPEECH_LIKE = 0.2
AUDIBLE_SHARE = 0.05
"""Of the turn's loudest frame. The detector goes on reporting speech a little after it ends."""
KEPT_MS = 30_000
LONGEST_BACKLOG = 360_000 // turns.FRAME_MS
"""Six minutes of frames. Only a client that is further ahead than this has to wait."""
CATCH_UP_BATCH = 32


@dataclass(frozen=True)
class Heard:
    text: str | None
    """None if any part of the turn could not be transcribed."""
    item_id: str
    timer: StageTimer


class Dialogue(Protocol):
    """The side that answers."""

    @property
    def expects_backchannels(self) -> bool: ...

    def interrupt(self) -> None: ...

    def draft(self, heard: Heard) -> None: ...

    def drop_draft(self) -> None: ...

    def take_turn(
        self, heard: Heard, audio: AudioSegment, seconds: float, *, respond: bool
    ) -> None: ...


class Listener:
    def __init__(
        self,
        speech: Speech,
        quota: InferenceQuota,
        dialogue: Dialogue,
        tasks: Tasks,
        emit: Emit,
        may_speak: asyncio.Event,
    ) -> None:
        """It keeps `may_speak` clear while the caller may be interrupting."""
        self.recognizer = Recognizer(speech, quota, emit)
        self.echo = EchoGate()
        self.may_speak, self.settled, self.quiet = may_speak, asyncio.Event(), asyncio.Event()
        self._dialogue, self._tasks, self._emit = dialogue, tasks, emit
        self._loop = asyncio.get_running_loop()
        self._detector, self._priority_gate = speech.new_detector(), speech.priority_gate
        self._resampler, self._unframed = Resampler(RATE), join([])
        self._buffer = AudioRingBuffer(RATE, turns.FRAME_MS)
        self.received_ms = self._client_took_ms = 0.0
        self._last_sound_at = self._loudest = 0.0
        self._state = turns.State()
        self._events: deque[turns.Event] = deque()
        self._backlog: deque[Callable[[], None]] = deque()
        self._has_room, self._is_held = asyncio.Event(), False
        self._lost_until_ms = self._lost_until_at = self._frame_arrived_at = 0.0
        """A detected turn that begins before both, in audio and in loop time, fails too."""
        self._transcript = self._new_transcript(0)
        self._heard: Heard | None = None
        self._judging: asyncio.Task[None] | None = None
        self._stall: asyncio.TimerHandle | None = None
        self._show_state()

    @property
    def is_behind(self) -> bool:
        return self._is_blocked or bool(self._backlog)

    def in_order(self, action: Callable[[], None]) -> None:
        """Do it once all the input so far has been understood."""
        if self.is_behind:
            self._backlog.append(action)
        else:
            action()

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """Input waits meanwhile, behind words that come from elsewhere."""
        self._is_held = True
        self._show_state()
        yield
        self._is_held = False
        await self._catch_up()

    def configure(self, detection: TurnDetection | None) -> None:
        self._step_in_order(turns.Configured(detection))

    def set_replying(self, active: bool) -> None:
        self._step(turns.Replying(active))

    async def hear(self, audio: AudioSegment) -> None:
        self.stop_watching()
        self.received_ms += audio.seconds * 1000
        for block in audio.chunks(BLOCK_SECONDS):
            await self._hear_block(block)
        allowance = min(audio.seconds, LONGEST_CHUNK_ALLOWANCE_SECONDS)
        self._stall = self._loop.call_later(
            STALL_SECONDS + allowance, self._step_in_order, Signal.STALLED
        )

    def commit(self) -> None:
        check_commit(self.received_ms - max(self._client_took_ms, self._state.taken_until))
        self._client_took_ms = self.received_ms
        self.in_order(partial(self._commit, self.received_ms))

    def clear(self) -> None:
        self._client_took_ms = self.received_ms
        self._step_in_order(Signal.CLEAR)

    def stop_watching(self) -> None:
        """Stop waiting for frames to stall."""
        if self._stall:
            self._stall.cancel()

    @property
    def _is_blocked(self) -> bool:
        return self._is_held or self._state.needs_verdict

    async def _hear_block(self, block: AudioSegment) -> None:
        while len(self._backlog) > LONGEST_BACKLOG:
            self._has_room.clear()
            await self._has_room.wait()
        arrived_at = self._loop.time()
        samples = join([self._unframed, self._resampler.feed(block).samples])
        whole, self._unframed = np.split(samples, [len(samples) - len(samples) % FRAME_SAMPLES])
        if len(whole):
            frames = whole.reshape(-1, FRAME_SAMPLES)
            waveforms = AudioSegment(frames, RATE).waveform
            probabilities = await self._detector.speech_probabilities(waveforms)
            for frame, waveform, probability in zip(frames, waveforms, probabilities, strict=True):
                speech_like = probability > SPEECH_LIKE
                is_echo = self.echo.is_echo(
                    waveform, sounds_like_speech=speech_like, now=arrived_at
                )
                self.in_order(
                    partial(self._hear_frame, frame, 0.0 if is_echo else probability, arrived_at)
                )

    def _hear_frame(self, frame: Samples, probability: float, arrived_at: float) -> None:
        self._buffer.add(AudioSegment(frame, RATE))
        self._buffer.forget_before(self._buffer.end_ms - KEPT_MS)
        self._frame_arrived_at = arrived_at
        if probability > SPEECH_LIKE:
            level = float(AudioSegment(frame, RATE).waveform.std())
            self._loudest = max(self._loudest, level)
            if level >= self._loudest * AUDIBLE_SHARE:
                self._last_sound_at = arrived_at
        self._step(turns.Frame(probability))
        if self._state.turn and not self._state.turn.paused:
            self._transcript.keep_up(self._state.now)

    def _commit(self, until_ms: float) -> None:
        """While it waited in the backlog, a detected turn may have taken its audio."""
        if round(until_ms - self._state.taken_until) >= SHORTEST_COMMIT_MS:
            self._step(Signal.COMMIT)

    async def _catch_up(self) -> None:
        while self._backlog and not self._is_blocked:
            self._backlog.popleft()()
            self._has_room.set()
            if self._backlog and not len(self._backlog) % CATCH_UP_BATCH:
                await asyncio.sleep(0)  # other calls share the loop
        self._show_state()

    def _step_in_order(self, event: turns.Event) -> None:
        self.in_order(partial(self._step, event))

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
            self._priority_gate.claim()
        for flag, is_set in (
            (self.may_speak, not state.holds_reply),
            (self.settled, state.settled),
            (self.quiet, state.turn is None and not self.is_behind),
        ):
            flag.set() if is_set else flag.clear()

    def _carry_out(self, effect: turns.Effect) -> None:
        match effect:
            case turns.Open(start):
                self._transcript = self._new_transcript(start)
                self._transcript.has_failed = bool(self._state.detection) and (
                    self._state.now < self._lost_until_ms
                    and self._frame_arrived_at < self._lost_until_at
                )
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
            case Action.DRAFT if self._heard and self._heard.text:
                self._dialogue.draft(self._heard)
            case turns.Close():
                self._close(effect)

    async def _judge(self, pieces: list[asyncio.Task[str]], until: int) -> None:
        timer = StageTimer(self._last_sound_at or self._loop.time())
        timer.lap("detection")
        asked_at = self._loop.time()
        text = await joined(pieces)
        if has_failed := self._transcript.has_failed:
            # What was said during a stall would stall in its turn, and we would never catch up.
            self._lost_until_at = self._loop.time()
            waited_ms = (self._lost_until_at - asked_at) * 1000
            self._lost_until_ms = max(self._lost_until_ms, until + waited_ms)
            verdict = Verdict.UNSURE
        else:
            audio = self._buffer.between(self._transcript.start, until)
            over_reply = self._dialogue.expects_backchannels
            voiced_ms = self._state.turn.voiced_ms if self._state.turn else 0
            verdict = await self.recognizer.judge(text, audio, voiced_ms, over_reply=over_reply)
        timer.lap("transcription")
        self._heard = Heard(None if has_failed else text, self._transcript.item_id, timer)
        self._judging = None
        self._step(turns.Judged(until, verdict))
        await self._catch_up()

    def _close(self, close: turns.Close) -> None:
        transcript, now = self._transcript, self._state.now
        if close.announced:
            self._emit(SpeechStopped(transcript.item_id, now))
        if close.committed:
            heard = self._heard or Heard("", transcript.item_id, StageTimer(self._loop.time()))
            audio, seconds = (
                self._buffer.between(transcript.start, now),
                (now - transcript.start) / 1000,
            )
            if heard.text is None and close.respond:
                # Whoever goes on before hearing the request to repeat gives only the rest.
                self._lost_until_at = self._loop.time() + REACTION_SECONDS
                self._lost_until_ms = max(self._lost_until_ms, now) + REACTION_SECONDS * 1000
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
        return Transcript(start, self._buffer, self.recognizer.transcribe, self._tasks, self._emit)
