"""What a client has chosen for its call."""

from dataclasses import dataclass, field
from typing import Literal

from antiphon_agents.briefing import Layer

Eagerness = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class TurnDetection:
    silence_ms: int | None = None
    """The silence that ends a turn. None lets the words decide, with `eagerness`."""
    eagerness: Eagerness = "medium"
    threshold: float = 0.4
    """Low, for short words on a phone line. The transcriber weeds out the noises."""
    pre_roll_ms: int = 300
    create_response: bool = True
    interrupt_response: bool = True


@dataclass(frozen=True)
class ReplyOptions:
    layer: Layer = field(default_factory=Layer)
    spoken: bool = True
    voice: str | None = None
    speed: float = 1.0


@dataclass(frozen=True)
class CallOptions:
    turn_detection: TurnDetection | None = field(default_factory=TurnDetection)
    """None leaves it to the client to commit its turns."""
    vocabulary: tuple[str, ...] = ()
    language: str | None = None
    reply: ReplyOptions = field(default_factory=ReplyOptions)
