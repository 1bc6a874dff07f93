"""Turn taking, as a pure state machine: `step(state, event)` gives a new state and effects.

Times are milliseconds of received audio, so the speed at which it arrives changes nothing.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from .detection import TurnDetection

FRAME_MS = 32
SHORTEST_WORD_MS = 64
SURELY_SPEECH_MS = 96
FIRST_CHECK_MS = 480
"""Speech over a reply is transcribed this soon, without waiting for a pause."""
NEXT_CHECK_MS = 1280
SETTLE_MS = 1200
"""The silence after which a caller is unlikely to take their words back."""
LONGEST_TURN_MS = 60_000
LONGEST_MANUAL_TURN_MS = 600_000
MANUAL_PRE_ROLL_MS = 2000
UNDETECTED_TURN_MS = 8000
"""How much of a client's commit is transcribed when no speech was detected in it."""
HYSTERESIS = 0.85
OVER_REPLY_SENSITIVITY = 0.6
"""Over a reply a fainter sound counts, since all that it costs is a short pause."""
BETWEEN_WORDS_MS = 192


class Verdict(Enum):
    """What the words so far say about the turn."""

    NOISE = auto()
    BACKCHANNEL = auto()
    FINISHED = auto()
    UNSURE = auto()
    UNFINISHED = auto()

    @property
    def is_turn(self) -> bool:
        return self not in (Verdict.NOISE, Verdict.BACKCHANNEL)


WAITS_MS = {
    "high": {Verdict.FINISHED: 320, Verdict.UNSURE: 800, Verdict.UNFINISHED: 1500},
    "medium": {Verdict.FINISHED: 576, Verdict.UNSURE: 1250, Verdict.UNFINISHED: 2500},
    "low": {Verdict.FINISHED: 1000, Verdict.UNSURE: 2000, Verdict.UNFINISHED: 5000},
}


# Events


@dataclass(frozen=True)
class Frame:
    """The next FRAME_MS of audio."""

    speech_probability: float


@dataclass(frozen=True)
class Judged:
    """The answer to a Transcribe effect."""

    until: int
    verdict: Verdict


@dataclass(frozen=True)
class Replying:
    active: bool


@dataclass(frozen=True)
class Configured:
    detection: TurnDetection | None


class Signal(Enum):
    STALLED = auto()
    """Frames have stopped coming."""
    COMMIT = auto()
    CLEAR = auto()


Event = Frame | Judged | Replying | Configured | Signal


# Effects


@dataclass(frozen=True)
class Open:
    start: int


@dataclass(frozen=True)
class Transcribe:
    """Find the words up to `until`, and answer with Judged. Replaces an earlier request."""

    until: int


@dataclass(frozen=True)
class Close:
    """The turn is over: committed, or else forgotten."""

    committed: bool
    respond: bool
    announced: bool


class Action(Enum):
    ANNOUNCE = auto()
    """Tell the client that the caller is speaking."""
    INTERRUPT = auto()
    DRAFT = auto()
    """Begin a reply that nobody hears yet."""
    GO_ON = auto()
    """The caller spoke again, so the work done in the pause is out of date."""


Effect = Open | Transcribe | Close | Action


# State


class Ending(Enum):
    BY_CLIENT = auto()
    CUT_OFF = auto()


@dataclass(frozen=True)
class Turn:
    start: int
    speech_end: int
    voiced_ms: int = 0
    longest_pause_ms: int = 0
    announced: bool = False
    paused: bool = False
    asked_until: int | None = None
    """The transcription that has yet to answer."""
    verdict: Verdict | None = None
    next_check_ms: int = FIRST_CHECK_MS
    ending: Ending | None = None


@dataclass(frozen=True)
class State:
    detection: TurnDetection | None = field(default_factory=TurnDetection)
    now: int = 0
    taken_until: int = 0
    """Audio before this was committed or cleared."""
    settles_at: int = 0
    replying: bool = False
    turn: Turn | None = None

    @property
    def holds_reply(self) -> bool:
        """The caller may be speaking, so we are not."""
        if not (self.turn and self.detection and self.detection.interrupt_response):
            return False
        may_go_on = self.now - self.turn.speech_end < BETWEEN_WORDS_MS
        return may_go_on or self.turn.verdict is None or self.turn.verdict.is_turn

    @property
    def settled(self) -> bool:
        return not self.holds_reply and self.now >= self.settles_at

    @property
    def needs_verdict(self) -> bool:
        """The turn may already be over, so the next frame has to wait for Judged."""
        turn = self.turn
        if not turn or not turn.paused or turn.verdict:
            return False
        return bool(turn.ending) or _waited(self, turn, Verdict.FINISHED)


def step(state: State, event: Event) -> tuple[State, list[Effect]]:
    effects: list[Effect] = []
    is_answer = isinstance(event, Judged) and state.turn and state.turn.asked_until == event.until
    state = _apply(state, event, effects)
    for rule in (_transcribe, _announce, _close):
        if state.turn:
            state = rule(state, state.turn, effects)
    if is_answer and _worth_a_draft(state):
        effects.append(Action.DRAFT)
    return state, effects


def _apply(state: State, event: Event, effects: list[Effect]) -> State:
    turn = state.turn
    match event:
        case Frame(probability):
            return _hear(replace(state, now=state.now + FRAME_MS), probability, effects)
        case Judged(until, verdict) if turn and turn.asked_until == until:
            # The first word of a long interruption is often "okay", or too short to make out.
            too_early = not turn.paused and (
                verdict is Verdict.BACKCHANNEL
                or (verdict is Verdict.NOISE and turn.voiced_ms < NEXT_CHECK_MS)
            )
            return _with(state, asked_until=None, verdict=None if too_early else verdict)
        case Replying(active):
            return replace(state, replying=active)
        case Configured(detection):
            return replace(state, detection=detection)
        case Signal.STALLED:
            state = replace(state, settles_at=0)
            if turn and state.detection:
                return _with(state, ending=turn.ending or Ending.CUT_OFF)
        case Signal.COMMIT:
            state = state if turn else _open(state, UNDETECTED_TURN_MS, effects)
            return _with(replace(state, settles_at=0), ending=Ending.BY_CLIENT)
        case Signal.CLEAR:
            if turn:
                effects.append(Close(committed=False, respond=False, announced=turn.announced))
            return replace(state, turn=None, taken_until=state.now)
    return state


def _hear(state: State, probability: float, effects: list[Effect]) -> State:
    detection, turn = state.detection, state.turn
    threshold = (detection or TurnDetection()).threshold
    threshold *= OVER_REPLY_SENSITIVITY if _contested(state) else 1
    if probability > (threshold * HYSTERESIS if turn and not turn.paused else threshold):
        if not turn:
            pre_roll = detection.pre_roll_ms if detection else MANUAL_PRE_ROLL_MS
            state = _open(state, pre_roll + FRAME_MS, effects)
        elif turn.paused:
            effects.append(Action.GO_ON)
            pause = max(turn.longest_pause_ms, state.now - turn.speech_end)
            state = _with(state, paused=False, asked_until=None, verdict=None)
            if turn.verdict and turn.verdict.is_turn:
                state = _with(state, longest_pause_ms=pause)
        voiced_ms = (turn.voiced_ms if turn else 0) + FRAME_MS
        state = _with(state, speech_end=state.now, voiced_ms=voiced_ms)
    longest = LONGEST_TURN_MS if detection else LONGEST_MANUAL_TURN_MS
    if turn and not turn.ending and state.now - turn.start >= longest:
        state = _with(state, ending=Ending.CUT_OFF)
    return state


def _open(state: State, pre_roll_ms: int, effects: list[Effect]) -> State:
    start = max(state.taken_until, state.now - pre_roll_ms)
    effects.append(Open(start))
    return replace(state, turn=Turn(start, speech_end=state.now))


def _transcribe(state: State, turn: Turn, effects: list[Effect]) -> State:
    if not turn.paused and (turn.ending or turn.speech_end < state.now):
        if turn.voiced_ms < SHORTEST_WORD_MS and turn.ending is not Ending.BY_CLIENT:
            return _with(state, paused=True, verdict=Verdict.NOISE)
        effects.append(Transcribe(state.now))
        return _with(state, paused=True, asked_until=state.now, verdict=None)
    check_is_due = turn.voiced_ms >= turn.next_check_ms and turn.asked_until is None
    if check_is_due and not turn.paused and not turn.announced and _contested(state):
        effects.append(Transcribe(state.now))
        return _with(state, asked_until=state.now, next_check_ms=turn.voiced_ms + NEXT_CHECK_MS)
    return state


def _announce(state: State, turn: Turn, effects: list[Effect]) -> State:
    """Clients drop their audio on hearing of speech, so over a reply it takes words."""
    has_words = bool(turn.verdict and turn.verdict.is_turn)
    dismissed = bool(turn.verdict) and not has_words
    if not state.detection or turn.announced or dismissed:
        return state
    if has_words or (turn.voiced_ms >= SURELY_SPEECH_MS and not _contested(state)):
        effects.append(Action.ANNOUNCE)
        return _with(_interrupt(state, effects), announced=True)
    return state


def _close(state: State, turn: Turn, effects: list[Effect]) -> State:
    if not (turn.paused and turn.verdict and (turn.ending or _waited(state, turn, turn.verdict))):
        return state
    by_client = turn.ending is Ending.BY_CLIENT
    if not (turn.verdict.is_turn or by_client):
        effects.append(Close(committed=False, respond=False, announced=turn.announced))
        return replace(state, turn=None)
    if turn.verdict.is_turn:
        state = _interrupt(state, effects)  # a reply that the client asked for during the turn
    respond = bool(state.detection and state.detection.create_response) and not by_client
    effects.append(Close(committed=True, respond=respond, announced=turn.announced))
    settles_at = 0 if turn.ending else turn.speech_end + SETTLE_MS
    return replace(state, turn=None, taken_until=state.now, settles_at=settles_at)


def _interrupt(state: State, effects: list[Effect]) -> State:
    if _contested(state):
        effects.append(Action.INTERRUPT)
        return replace(state, replying=False)
    return state


def _worth_a_draft(state: State) -> bool:
    turn, detection = state.turn, state.detection
    if state.replying or not (detection and detection.create_response):
        return False
    return bool(turn and turn.paused and turn.verdict and turn.verdict.is_turn)


def _contested(state: State) -> bool:
    return state.replying and bool(state.detection and state.detection.interrupt_response)


def _waited(state: State, turn: Turn, verdict: Verdict) -> bool:
    if not (detection := state.detection):
        return False
    waits = WAITS_MS[detection.eagerness]
    # Someone who has gone on after a long pause may do so again.
    by_habit = min(turn.longest_pause_ms, waits[Verdict.UNSURE])
    by_words = max(by_habit, waits.get(verdict, waits[Verdict.FINISHED]))
    wait = by_words if detection.silence_ms is None else detection.silence_ms
    return state.now - turn.speech_end >= wait


def _with(state: State, **changes: Any) -> State:
    assert state.turn
    return replace(state, turn=replace(state.turn, **changes))
