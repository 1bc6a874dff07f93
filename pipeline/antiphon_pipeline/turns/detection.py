"""How a client wants the end of a turn to be found."""

from dataclasses import dataclass
from typing import Literal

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
    idle_timeout_ms: int | None = None
