"""What an engine reports. Times in milliseconds count the audio received so far."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from antiphon_agents import Message
from antiphon_agents.consulting.consultation import ConsultationUpdate
from antiphon_agents.models.base import Usage

from ..audio.pcm import AudioSegment
from .options import ReplyOptions


@dataclass(frozen=True)
class SpeechStarted:
    item_id: str
    at_ms: int


@dataclass(frozen=True)
class SpeechStopped:
    item_id: str
    at_ms: int


@dataclass(frozen=True)
class InputText:
    """More of the transcript of a turn that is still going on."""

    item_id: str
    text: str


@dataclass(frozen=True)
class InputCommitted:
    """Its words may not be known yet."""

    message: Message
    before: str | None = None
    """An item that was added after this was spoken, but sooner than it was understood."""


@dataclass(frozen=True)
class InputTranscribed:
    message: Message
    seconds: float
    has_failed: bool = False
    """Then the message has no words."""


@dataclass(frozen=True)
class TimedOut:
    """The caller has kept silent, and that counts as a turn."""

    item_id: str
    from_ms: int
    to_ms: int


@dataclass(frozen=True)
class ReplyStarted:
    reply_id: str
    options: ReplyOptions


@dataclass(frozen=True)
class OutputStarted:
    """One message of the reply begins. Its text and audio follow, and then OutputEnded."""

    item_id: str


@dataclass(frozen=True)
class OutputText:
    text: str


@dataclass(frozen=True)
class OutputAudio:
    audio: AudioSegment


@dataclass(frozen=True)
class OutputEnded:
    message: Message
    """What was heard."""
    heard_ms: int


@dataclass(frozen=True)
class ClientToolCalled:
    message: Message


class Outcome(Enum):
    COMPLETED = auto()
    HIT_LIMIT = auto()
    INTERRUPTED = auto()
    CANCELLED = auto()
    BROKEN_OFF = auto()
    """By an outage or the end of the call. If the call goes on, it is given again."""
    FAILED = auto()


@dataclass(frozen=True)
class Failed:
    """A model let us down. The call goes on."""

    code: str
    message: str


@dataclass(frozen=True)
class ReplyEnded:
    outcome: Outcome
    usage: Usage
    """With what no earlier reply could report: discarded drafts, and figures that came late."""
    failure: Failed | None


ReplyEvent = OutputStarted | OutputText | OutputAudio | OutputEnded | ClientToolCalled | ReplyEnded


@dataclass(frozen=True)
class InReply:
    reply_id: str
    event: ReplyEvent


@dataclass(frozen=True)
class TurnTimed:
    """The silence between the caller's last sound and our first, by stage."""

    stages_ms: Mapping[str, int]
    discarded_model_calls: int


Event = (
    SpeechStarted
    | SpeechStopped
    | InputText
    | InputCommitted
    | InputTranscribed
    | TimedOut
    | ReplyStarted
    | InReply
    | Failed
    | TurnTimed
    | ConsultationUpdate
)
Emit = Callable[[Event], None]
