"""The caller's audio on its way upstream, and the turns that upstream finds in it.

Audio is kept until its words are known, so that a new connection can be given it again.
"""

import asyncio
import heapq
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pybase64

from antiphon_agents import Message, Thread
from antiphon_agents.messages import SPOKEN

from ...audio.pcm import AudioSegment, Encoding
from ...audio.ring_buffer import AudioRingBuffer
from ...session import events
from ...session.engine import check_commit
from ...session.events import Emit
from ...session.recordings import Recordings
from ...speech.base import TIMEOUT_PER_SECOND, TIMEOUT_SECONDS
from .connection import Json, Send
from .item_sync import ItemSync

KEPT_MS = 30_000
MOST_KEPT_MS = 600_000
"""While words that are not known yet reach back that far."""
UNNOTICED_MS = 1500
"""Speech that began this long before a connection broke may not have been reported yet."""
LONGEST_BACKLOG_MS = 120_000
LARGEST_APPEND_BYTES = 2**19
TRANSCRIPT_GRACE_SECONDS = 10
"""No answer waits for the transcript of a turn, so it may be late."""


def transcript_timeout(audio_seconds: float) -> float:
    return TIMEOUT_SECONDS + audio_seconds * TIMEOUT_PER_SECOND


def send_audio(send: Send, data: bytes) -> None:
    for start in range(0, len(data), LARGEST_APPEND_BYTES):
        piece = data[start : start + LARGEST_APPEND_BYTES]
        send("input_audio_buffer.append", audio=pybase64.b64encode_as_string(piece))


@dataclass(eq=False)
class _Turn:
    start_ms: float
    end_ms: float | None = None
    is_committed: bool = False
    is_announced: bool = False
    has_failed: bool = False
    """It is kept a while all the same, since its audio is all that a new connection can have."""
    asked_at: float = 0
    message: Message = field(default_factory=lambda: Message.of("user", tags=[SPOKEN]))

    @property
    def seconds(self) -> float:
        return max(0.0, (self.end_ms or 0) - self.start_ms) / 1000

    @property
    def awaits_words(self) -> bool:
        return self.is_committed and not self.has_failed

    @property
    def due_at(self) -> float:
        return self.asked_at + TRANSCRIPT_GRACE_SECONDS + transcript_timeout(self.seconds)


class Inputs:
    def __init__(
        self,
        thread: Thread,
        item_sync: ItemSync,
        recordings: Recordings,
        send: Send,
        emit: Emit,
        on_turn: Callable[[], None],
    ) -> None:
        self.stopped_at = 0.0
        """When the last turn ended, in loop time."""
        self.quiet, self.transcribed = asyncio.Event(), asyncio.Event()
        self._thread, self._item_sync, self._recordings = thread, item_sync, recordings
        self._send, self._emit, self._on_turn = send, emit, on_turn
        self._buffer, self._clock = AudioRingBuffer(), asyncio.get_running_loop().time
        self._turns: dict[str, _Turn] = {}
        """Those whose words are not known yet."""
        self._asked_to_commit: deque[_Turn] = deque()
        self._taken_ms = self._sent_ms = self._offset_ms = 0.0
        self._is_live = self._is_manual = False
        self._show_state()

    @property
    def received_ms(self) -> float:
        return self._buffer.end_ms

    @property
    def is_backed_up(self) -> bool:
        return self.received_ms - self._sent_ms > LONGEST_BACKLOG_MS

    @property
    def is_committing(self) -> bool:
        return bool(self._asked_to_commit)

    def use(self, encoding: Encoding, *, is_manual: bool) -> None:
        self._is_manual = is_manual
        self._buffer.use(encoding)

    def hear(self, audio: AudioSegment) -> None:
        data = self._buffer.add(audio)
        if self._is_live:
            send_audio(self._send, data)
            self._sent_ms = self.received_ms
        needed = [turn.start_ms for turn in self._turns.values()]
        if self._is_manual:
            needed.append(self._taken_ms)
        keep_from = min([self._sent_ms - KEPT_MS, *needed])
        self._buffer.forget_before(max(keep_from, self._sent_ms - MOST_KEPT_MS))

    def commit(self) -> None:
        check_commit(self.received_ms - self._taken_ms)
        turn = self._open_turn or _Turn(self._taken_ms)
        self._commit(turn, self.received_ms)
        if self._is_live:
            self._ask_to_commit(turn)

    def clear(self) -> None:
        self._taken_ms = self.received_ms
        if turn := self._open_turn:
            self._stop(turn, self.received_ms)
            del self._turns[turn.message.id]
        self._send("input_audio_buffer.clear")
        self._show_state()

    def forget(self, message_id: str) -> None:
        self._turns.pop(message_id, None)
        self._show_state()

    def lose_connection(self) -> None:
        if self._is_live and not self._is_manual:
            turn = self._open_turn
            resume_ms = turn.start_ms if turn else self._sent_ms - UNNOTICED_MS
            self._taken_ms = max(self._taken_ms, resume_ms)
        self._is_live = False
        self._asked_to_commit.clear()

    def restore(self, history: Sequence[Message]) -> None:
        """On a new connection, while it detects no turns. Turns without words go as audio."""
        self._offset_ms = 0
        self._item_sync.begin()
        spoken = (turn.message for turn in self._turns.values() if turn.is_committed)
        for message in heapq.merge(history, spoken, key=lambda each: each.created_at):
            if turn := self._turns.get(message.id):
                self._send_again(turn.start_ms, turn.end_ms or 0)
                self._ask_to_commit(turn)
            else:
                self._item_sync.create(message)

    def go_live(self) -> None:
        self._offset_ms += self.received_ms
        self._send_again(self._taken_ms, self.received_ms)
        self._is_live, self._sent_ms = True, self.received_ms

    @property
    def untaken_audio(self) -> AudioSegment:
        return self._buffer.between(self._taken_ms, self.received_ms)

    @property
    def untranscribed(self) -> list[tuple[Message, AudioSegment]]:
        turns = (turn for turn in self._turns.values() if turn.is_committed)
        return [(turn.message, audio) for turn in turns if (audio := self._recording(turn))]

    def take(self, event: Json) -> None:
        kind, theirs = event["type"].rpartition(".")[2], event.get("item_id", "")
        turn = self._turns.get(self._item_sync.ours(theirs) or "")
        match kind:
            case "speech_started":
                self._start(theirs, event["audio_start_ms"] + self._offset_ms)
            case "speech_stopped" if turn and not turn.is_committed:
                self._stop(turn, event["audio_end_ms"] + self._offset_ms)
            case "committed":
                self._take_commit(theirs, turn)
            case "delta" if turn:
                self._emit(events.InputText(turn.message.id, event.get("delta") or ""))
            case "completed" if turn:
                self.finish(turn.message.id, event["transcript"].strip())
            case "failed" if turn:
                self.finish(turn.message.id, None)
        self._show_state()

    def commit_failed(self, message_id: str) -> None:
        """Upstream's own detection had just taken the audio."""
        if turn := next((t for t in self._asked_to_commit if t.message.id == message_id), None):
            self._asked_to_commit.remove(turn)
            self.finish(message_id, "")

    def finish(self, message_id: str, text: str | None) -> None:
        """With no text it has failed. Words that come after that are still taken."""
        if not (turn := self._turns.get(message_id)) or (turn.has_failed and text is None):
            return
        if not turn.is_committed:
            self._commit(turn, turn.end_ms or self.received_ms)
        turn.has_failed = text is None
        if not turn.has_failed:
            del self._turns[message_id]
        message = turn.message.with_text(text or "")
        self._thread.replace(message)
        self._emit(events.InputTranscribed(message, turn.seconds, turn.has_failed))
        self._show_state()

    def fail_overdue(self) -> bool:
        """Whether any transcript was overdue."""
        late = [t for t in self._turns.values() if t.awaits_words and self._clock() > t.due_at]
        for turn in late:
            self.finish(turn.message.id, None)
        return bool(late)

    @property
    def _open_turn(self) -> _Turn | None:
        return next((turn for turn in self._turns.values() if not turn.is_committed), None)

    def _start(self, theirs: str, at_ms: float) -> None:
        """A turn that is still open was cut by a lost connection, or proved to be a noise."""
        turn = self._open_turn or _Turn(at_ms)
        self._turns[turn.message.id] = turn
        self._item_sync.link(turn.message.id, theirs)
        if not turn.is_announced:
            turn.start_ms, turn.end_ms, turn.is_announced = at_ms, None, True
            self._emit(events.SpeechStarted(turn.message.id, max(0, round(at_ms))))

    def _stop(self, turn: _Turn, at_ms: float) -> None:
        if turn.is_announced:
            self._emit(events.SpeechStopped(turn.message.id, max(0, round(at_ms))))
        turn.end_ms, turn.is_announced = at_ms, False
        self.stopped_at = self._clock()

    def _take_commit(self, theirs: str, turn: _Turn | None) -> None:
        turn = turn or next(iter(self._asked_to_commit), None) or _Turn(self._taken_ms)
        self._item_sync.link(turn.message.id, theirs)
        if turn in self._asked_to_commit:
            self._asked_to_commit.remove(turn)
        if not turn.is_committed:
            self._commit(turn, turn.end_ms or self.received_ms)
        elif turn.message.id not in self._turns:  # the client has deleted it meanwhile
            self._item_sync.delete(turn.message.id)

    def _commit(self, turn: _Turn, at_ms: float) -> None:
        self._stop(turn, at_ms)
        turn.is_committed, self._taken_ms = True, max(self._taken_ms, at_ms)
        turn.asked_at = self._clock()
        for old in [each for each in self._turns.values() if each.has_failed]:
            if (turn.asked_at - old.asked_at) * 1000 > KEPT_MS:
                del self._turns[old.message.id]
        self._turns[turn.message.id] = turn
        self._thread.add(turn.message)
        if audio := self._recording(turn):
            self._recordings.add(turn.message.id, audio)
        self._emit(events.InputCommitted(turn.message))
        self._show_state()
        self._on_turn()

    def _ask_to_commit(self, turn: _Turn) -> None:
        turn.asked_at = self._clock()
        self._asked_to_commit.append(turn)
        self._send("input_audio_buffer.commit", event_id=turn.message.id)

    def _send_again(self, start_ms: float, end_ms: float) -> None:
        send_audio(self._send, data := self._buffer.bytes_between(start_ms, end_ms))
        self._offset_ms -= len(data) / self._buffer.bytes_per_ms

    def _recording(self, turn: _Turn) -> AudioSegment | None:
        audio = self._buffer.between(turn.start_ms, turn.end_ms or 0)
        return audio if audio.seconds else None

    def _show_state(self) -> None:
        turns = self._turns.values()
        for flag, is_set in (
            (self.quiet, not any(turn.is_announced for turn in turns)),
            (self.transcribed, not any(turn.awaits_words for turn in turns)),
        ):
            flag.set() if is_set else flag.clear()
