"""What the cascade asks of speech models. `due` is when the result is wanted, in loop time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..audio.pcm import AudioSegment, Waveform
from .priority_gate import PriorityGate

RATE = 16_000
FRAME_SAMPLES = 512
LONGEST_TRANSCRIPTION_SECONDS = 28
OUTPUT_RATE = 24_000
TIMEOUT_SECONDS = 5.0
TIMEOUT_PER_SECOND = 0.25
"""Added for each second of speech that is to be transcribed or synthesized."""
ANY_LANGUAGE = ""
"""That of a voice which follows its text."""
DUE_HEADER = "Antiphon-Due"
"""Tells a speech server in how many seconds the result is wanted."""


class Detector(Protocol):
    """Follows one caller's audio."""

    async def speech_probabilities(self, frames: Waveform) -> Sequence[float]:
        """One for each row of FRAME_SAMPLES."""


@dataclass(frozen=True)
class Hints:
    vocabulary: tuple[str, ...] = ()
    language: str | None = None
    may_differ: bool = False
    """The language is only the expected one, and gives way to clear evidence."""
    prompt: str = ""
    """Free text about the recording, where `vocabulary` has single terms."""


@dataclass(frozen=True)
class Words:
    text: str = ""
    language: str | None = None
    tokens: tuple[int, ...] = ()
    log_probability: float = 0
    no_speech_probability: float = 0


class Transcriber(Protocol):
    is_multilingual: bool

    async def transcribe(self, audio: AudioSegment, hints: Hints, due: float) -> Words:
        """The words in audio at RATE. Empty if there are none."""


class TurnModel(Protocol):
    async def sounds_finished(self, audio: AudioSegment, due: float) -> bool: ...


class Voice(Protocol):
    name: str
    language: str

    async def synthesize(self, text: str, speed: float, due: float) -> AudioSegment: ...


@dataclass(frozen=True)
class Speech:
    """The models, loaded once and shared by every call."""

    new_detector: Callable[[], Detector]
    transcriber: Transcriber
    default_voice: Voice
    voices: Mapping[str, Voice] = field(default_factory=dict)
    turn_model: TurnModel | None = None
    load: Callable[[], float] = lambda: 0.0
    """How busy inference is, from 0 to 1."""
    priority_gate: PriorityGate = field(default_factory=PriorityGate)
    timeout_seconds: float = TIMEOUT_SECONDS
    apologies: Mapping[tuple[str, str], AudioSegment] = field(default_factory=dict)
    """By a voice's name and the words. They are synthesized ahead, for when the voice fails."""

    def timeout(self, speech_seconds: float) -> float:
        return self.timeout_seconds + speech_seconds * TIMEOUT_PER_SECOND

    def voice(self, name: str | None) -> Voice:
        return self.voices.get(name or "", self.default_voice)
