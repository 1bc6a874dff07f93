"""Piper voices. Piper is GPL-3.0, and only this module imports it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import piper

from antiphon_agents import model_cache
from antiphon_agents.environment import user_path
from antiphon_agents.errors import ConfigError
from antiphon_agents.models.onnx import open_session
from antiphon_agents.weights import read_json

from ..audio.pcm import AudioSegment
from ..inference.scheduler import Scheduler
from ..languages import speakable
from .base import OUTPUT_RATE

REPOSITORY = "rhasspy/piper-voices"
VOLUME = 0.8
"""Leaves room for the overshoot of resamplers and codecs."""
AUDIBLE = 0.005
SENTENCE_PAUSE_SECONDS = 0.15
LETTER_A = re.compile(
    r"(?<=[\w,] )A(?= )|(?<=\d)A(?= )|\bA(?= (?:[A-Z]\b|\d(?:,| \w\b|\W*$)|dot ))"
)


class PiperVoice:
    def __init__(self, name: str, scheduler: Scheduler) -> None:
        """`name` is a voice in Piper's repository, or the path of an .onnx file."""
        file = _find_voice(name)
        config = piper.PiperConfig.from_dict(read_json(Path(f"{file}.json")))
        session = open_session(file, scheduler.shared_threads, may_use_gpu=True)
        self.name = file.stem
        self.language = config.espeak_voice.partition("-")[0]
        speakable.load(self.language)
        self._voice = piper.PiperVoice(session, config)
        self._scheduler = scheduler

    async def synthesize(self, text: str, speed: float, due: float) -> AudioSegment:
        return await self._scheduler.run(lambda _: self._synthesize(text, speed), due)

    def _synthesize(self, text: str, speed: float) -> AudioSegment:
        config = self._voice.config
        text = for_espeak(text, self.language)
        settings = piper.SynthesisConfig(length_scale=config.length_scale / speed, volume=VOLUME)
        sentences = [chunk.audio_float_array for chunk in self._voice.synthesize(text, settings)]
        if sentences and re.search(r"[.!?]\W*$", text):
            sentences.append(np.zeros(int(SENTENCE_PAUSE_SECONDS / speed * config.sample_rate)))
        waveform = np.concatenate([[], *sentences]).astype(np.float32)
        onset = np.argmax(np.abs(waveform) > AUDIBLE) if len(waveform) else 0
        return AudioSegment.from_waveform(waveform[onset:], config.sample_rate).resampled(
            OUTPUT_RATE
        )


def for_espeak(text: str, language: str) -> str:
    """It takes an English A before a space for the article, but not one before a hyphen."""
    return LETTER_A.sub("A-", text) if language == "en" else text


def _find_voice(name: str) -> Path:
    def choose(files: Sequence[str]) -> list[str]:
        return [file for file in files if Path(file).name in (f"{name}.onnx", f"{name}.onnx.json")]

    if not name.endswith(".onnx"):
        folder = model_cache.from_hub(name, REPOSITORY, choose, model_cache.move_files)
        return folder / f"{name}.onnx"
    file = user_path(name)
    if not (file.is_file() and Path(f"{file}.json").is_file()):
        raise ConfigError(f"A Piper voice needs both {file} and {file}.json.")
    return file
