"""What a client has chosen for its call."""

from dataclasses import dataclass, field

from antiphon_agents import Message
from antiphon_agents.briefing import SessionOverrides

from ..audio.pcm import Encoding
from ..turns.detection import TurnDetection


@dataclass(frozen=True)
class ReplyOptions:
    overrides: SessionOverrides = field(default_factory=SessionOverrides)
    spoken: bool = True
    voice: str | None = None
    speed: float = 1.0
    history: tuple[Message, ...] | None = None
    """In place of the thread's."""
    request: object = field(default=None, compare=False)
    """What a client asked for, in its own terms. It comes back in ReplyStarted."""

    @property
    def takes_floor(self) -> bool:
        """Only one such reply can be under way."""
        return self.spoken or not self.overrides.is_aside


@dataclass(frozen=True)
class PendingReply:
    """A reply that the caller is owed. By default, the agent's next one."""

    options: ReplyOptions | None = None
    words: str | None = None


@dataclass(frozen=True)
class CallOptions:
    turn_detection: TurnDetection | None = field(default_factory=TurnDetection)
    """None leaves it to the client to commit its turns."""
    vocabulary: tuple[str, ...] = ()
    language: str | None = None
    reply: ReplyOptions = field(default_factory=ReplyOptions)
    answers: bool = True
    """False for a call that is only transcribed."""
    input_encoding: Encoding = Encoding.PCM
    output_encoding: Encoding = Encoding.PCM
    transcription_prompt: str = ""
    """Free text for the transcriber, where `vocabulary` has single terms."""
