"""Smart Turn v3 (BSD-2, by Daily): a model that hears whether a turn is over."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor

from antiphon_agents import model_cache
from antiphon_agents.environment import user_path
from antiphon_agents.models.onnx import open_session

from ..audio.pcm import AudioSegment
from ..inference.scheduler import Scheduler
from .base import RATE

REPOSITORY = "pipecat-ai/smart-turn-v3"
WINDOW_SAMPLES = 8 * RATE


class SmartTurn:
    def __init__(self, name: str, scheduler: Scheduler) -> None:
        """`name` is `smart-turn`, or the path of its .onnx file."""
        self._session = open_session(_find_model(name), scheduler.shared_threads)
        self._extract = FeatureExtractor()
        self._scheduler = scheduler

    async def sounds_finished(self, audio: AudioSegment, due: float) -> bool:
        return await self._scheduler.run(lambda _: self._probability(audio) > 0.5, due)

    def _probability(self, audio: AudioSegment) -> float:
        window = np.pad(audio.waveform, (WINDOW_SAMPLES, 0))[-WINDOW_SAMPLES:]
        window = (window - window.mean()) / np.sqrt(window.var() + 1e-7)
        features = self._extract(window, padding=0)[None]
        return float(self._session.run(None, {"input_features": features})[0].item())


def _find_model(name: str) -> Path:
    def newest(files: Sequence[str]) -> list[str]:
        return sorted(file for file in files if file.endswith("-cpu.onnx"))[-1:]

    if name != "smart-turn":
        return user_path(name)
    return next(
        model_cache.from_hub(name, REPOSITORY, newest, model_cache.move_files).glob("*.onnx")
    )
