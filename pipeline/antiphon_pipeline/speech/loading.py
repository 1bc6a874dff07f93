"""From the names of speech models to models that are loaded and warm."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

import anyio.to_thread
import numpy as np
from threadpoolctl import threadpool_limits

from antiphon_agents.errors import ConfigError
from antiphon_agents.transcription import DEFAULT_WHISPER, MULTILINGUAL_WHISPER

from ..audio import Audio
from ..scheduler import Scheduler
from .base import FRAME_SAMPLES, RATE, Detector, Hints, Speech

DEFAULT_STT = f"whisper:{DEFAULT_WHISPER}"
MULTILINGUAL_STT = f"whisper:{MULTILINGUAL_WHISPER}"
DEFAULT_TTS = "piper:en_US-ljspeech-medium"

Vad = Literal["silero", "webrtc"]


@dataclass(frozen=True)
class SpeechChoice:
    stt: str = DEFAULT_STT
    tts: str = DEFAULT_TTS
    vad: Vad = "silero"
    turn_model: str | None = None
    voices: Collection[str] = ()
    """Further voices, which agents have asked for."""


async def load_speech(choice: SpeechChoice, scheduler: Scheduler) -> Speech:
    speech = await anyio.to_thread.run_sync(_load, choice, scheduler, abandon_on_cancel=True)
    await speech.new_detector().speech_probabilities(np.zeros((1, FRAME_SAMPLES), np.float32))
    sample = Audio(np.zeros(RATE, np.int16), RATE)
    for voice in set(speech.voices.values()):
        sample = await voice.synthesize("This warms up the models.", speed=1, due=0)
    await speech.transcriber.transcribe(sample.resampled(RATE), Hints(), due=0)
    return speech


def _load(choice: SpeechChoice, scheduler: Scheduler) -> Speech:
    # These imports take a second, so they happen here, off the event loop.
    from .piper import PiperVoice
    from .smart_turn import SmartTurn
    from .whisper import Whisper

    # NumPy's pool spins after each small product, which takes a core from Whisper's encoder.
    threadpool_limits(1, "blas")
    stt = _without_provider(choice.stt, "whisper", DEFAULT_STT)
    names = {n: _without_provider(n, "piper", DEFAULT_TTS) for n in (choice.tts, *choice.voices)}
    loaded = {model: PiperVoice(model, scheduler) for model in set(names.values())}
    voices = {name: loaded[model] for name, model in names.items()}
    return Speech(
        _detectors(choice.vad),
        Whisper(stt, scheduler),
        voices[choice.tts],
        voices | {voice.name: voice for voice in loaded.values()},
        SmartTurn(choice.turn_model, scheduler) if choice.turn_model else None,
        lambda: scheduler.load,
    )


def _detectors(vad: Vad) -> Callable[[], Detector]:
    from .silero import Silero
    from .webrtc_vad import WebRtcDetector

    return Silero().new_detector if vad == "silero" else WebRtcDetector


def _without_provider(name: str, provider: str, example: str) -> str:
    given, colon, model = name.partition(":")
    if not colon or len(given) == 1:  # a drive letter
        return name
    if given not in (provider, "local") or not model:
        raise ConfigError(f"The speech model {name!r} is unknown. Write it like {example}.")
    return model
