"""Where the silence after a caller's turn went."""

import asyncio
from typing import Literal, get_args

Stage = Literal["detection", "transcription", "model", "tools", "phrase", "synthesis", "turn_wait"]


class StageTimer:
    """Each lap goes to a stage, so the stages always add up to the whole."""

    def __init__(self, started_at: float) -> None:
        self._lap_began = started_at
        self._seconds = dict.fromkeys(get_args(Stage), 0.0)

    def lap(self, stage: Stage) -> None:
        now = asyncio.get_running_loop().time()
        self._seconds[stage] += now - self._lap_began
        self._lap_began = now

    @property
    def stages_ms(self) -> dict[str, int]:
        return {stage: round(seconds * 1000) for stage, seconds in self._seconds.items()}
