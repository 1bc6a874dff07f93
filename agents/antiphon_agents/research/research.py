"""How an agent researches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..environment import user_path
from ..errors import ConfigError
from ..models.providers import ModelChoice
from ..options import checked
from .angles import TECHNICAL, Angle, Depth
from .sources.base import Source


@checked
@dataclass(frozen=True, kw_only=True, eq=False)
class Research:
    """docs/research.md describes each argument."""

    project: str | Path | None = None
    repositories: Sequence[str | Path] = ()
    sources: Sequence[Source] = ()
    libraries: Mapping[str, str] = field(default_factory=dict)
    angles: Sequence[Angle] = TECHNICAL
    depth: Depth = "auto"
    model: ModelChoice = None
    secondary_model: ModelChoice = None
    deadline: float | None = None
    token_budget: int | None = None

    def __post_init__(self) -> None:
        if not self.angles or len({angle.name for angle in self.angles}) < len(self.angles):
            raise ConfigError("Research needs at least one angle, each with a name of its own.")
        for folder in filter(None, (self.project, *self.repositories)):
            if not user_path(folder).is_dir():
                raise ConfigError(f"There is no folder {folder}.")
        for name in ("deadline", "token_budget"):
            if (limit := getattr(self, name)) is not None and not limit > 0:
                raise ConfigError(f"{name} must be above 0, or left out.")
