"""The sides from which a question is researched."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from ..errors import ConfigError, suggest
from ..options import checked

Kind = Literal["documents", "usage", "project"]
FixedDepth = Literal["quick", "standard", "deep"]
Depth = Literal["auto", "quick", "standard", "deep"]
DEPTHS: tuple[str, ...] = get_args(FixedDepth)


def check_choice(what: str, given: str, known: Sequence[str]) -> None:
    if given not in known:
        raise ConfigError(f"There is no {what} {given!r}. {suggest(given, known)}")


@checked
@dataclass(frozen=True)
class Angle:
    """docs/research.md describes each argument."""

    name: str
    focus: str
    _: KW_ONLY
    sources: Sequence[Kind] = ("documents",)
    depth: FixedDepth = "quick"
    secondary: bool = False

    def __post_init__(self) -> None:
        check_choice("depth", self.depth, DEPTHS)


TECHNICAL = (
    Angle(
        "api_correctness",
        "What the documents say, and whether any real code uses the API otherwise.",
        sources=("documents", "usage"),
    ),
    Angle("similar_solutions", "How other repositories solve it.", sources=("usage",)),
    Angle("code_paths", "How execution flows in the asker's project.", sources=("project",)),
    Angle(
        "failure_modes",
        "What can go wrong: limits, exceptions and known faults.",
        sources=("documents", "usage"),
        depth="standard",
        secondary=True,
    ),
    Angle(
        "existing_patterns",
        "What the asker's project already does in such cases.",
        sources=("project",),
        depth="deep",
        secondary=True,
    ),
    Angle(
        "test_strategy",
        "How to test it.",
        sources=("project", "usage", "documents"),
        depth="standard",
        secondary=True,
    ),
)


def at_depth(angles: Sequence[Angle], depth: str) -> list[Angle]:
    """The shallowest, if none is that shallow."""
    reach = max(DEPTHS.index(depth), min(DEPTHS.index(angle.depth) for angle in angles))
    return [angle for angle in angles if DEPTHS.index(angle.depth) <= reach]
