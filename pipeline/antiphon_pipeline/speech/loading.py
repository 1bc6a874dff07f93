"""From the names of speech models to models that are loaded and warm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import anyio.to_thread
import numpy as np
from threadpoolctl import threadpool_limits

from antiphon_agents.environment import variable
from antiphon_agents.errors import ConfigError
from antiphon_agents.realtime.hints import HintStyle
from antiphon_agents.realtime.upstream import DEFAULT_TRANSCRIBER
from antiphon_agents.transcription import DEFAULT_WHISPER, MULTILINGUAL_WHISPER

from ..audio.pcm import AudioSegment
from ..inference.scheduler import Scheduler
from ..languages.speakable import speakable
from .base import (
    FRAME_SAMPLES,
    LONGEST_TRANSCRIPTION_SECONDS,
    RATE,
    TIMEOUT_PER_SECOND,
    TIMEOUT_SECONDS,
    Detector,
    Hints,
    Speech,
    Transcriber,
    Voice,
)

DEFAULT_STT = f"whisper:{DEFAULT_WHISPER}"
MULTILINGUAL_STT = f"whisper:{MULTILINGUAL_WHISPER}"
DEFAULT_TTS = "piper:en_US-ljspeech-medium"
HOSTED = ("openai:", "compatible:")
WARM_UP = "This warms up the models, and shows their speed."

Vad = Literal["silero", "webrtc"]


@dataclass(frozen=True)
class SpeechChoice:
    stt: str = DEFAULT_STT
    tts: str = DEFAULT_TTS
    vad: Vad = "silero"
    turn_model: str | None = None
    voices: Mapping[str, str] = field(default_factory=dict)
    """Further voices, by the names that agents and clients ask for."""
    stt_base_url: str | None = None
    tts_base_url: str | None = None
    stt_hints: HintStyle | None = None
    timeout_seconds: float = TIMEOUT_SECONDS
    apologies: frozenset[str] = frozenset()


async def load_speech(choice: SpeechChoice, scheduler: Scheduler) -> Speech:
    speech = await anyio.to_thread.run_sync(_load, choice, scheduler, abandon_on_cancel=True)
    await speech.new_detector().speech_probabilities(np.zeros((1, FRAME_SAMPLES), np.float32))
    sample = AudioSegment(np.zeros(RATE, np.int16), RATE)
    for voice in set(speech.voices.values()):
        sample = await voice.synthesize(WARM_UP, speed=1, due=0)
    await speech.transcriber.transcribe(sample.resampled(RATE), Hints(), due=0)
    apologies = {
        (voice.name, text): await voice.synthesize(words, speed=1, due=0)
        for voice in set(speech.voices.values())
        for text in choice.apologies
        if (words := await anyio.to_thread.run_sync(speakable, text, voice.language, None))
    }
    return replace(speech, apologies=apologies)


def _load(choice: SpeechChoice, scheduler: Scheduler) -> Speech:
    # These imports take a second, so they happen here, off the event loop.
    from .smart_turn import SmartTurn

    # NumPy's pool spins after each small product, which takes a core from Whisper's encoder.
    threadpool_limits(1, "blas")
    names = {choice.tts: choice.tts, **choice.voices}
    loaded = {model: _voice(model, choice, scheduler) for model in dict.fromkeys(names.values())}
    voices = {name: loaded[model] for name, model in names.items()}
    return Speech(
        _detectors(choice.vad),
        _transcriber(choice, scheduler),
        voices[choice.tts],
        {voice.name: voice for voice in loaded.values()} | voices,
        SmartTurn(choice.turn_model, scheduler) if choice.turn_model else None,
        lambda: scheduler.workload.recent,
        timeout_seconds=choice.timeout_seconds,
    )


def _transcriber(choice: SpeechChoice, scheduler: Scheduler) -> Transcriber:
    if choice.stt.startswith(HOSTED):
        from .hosted import HostedTranscriber

        client = _client(choice.stt, "stt", choice.stt_base_url, choice.timeout_seconds)
        model = choice.stt.partition(":")[2] or DEFAULT_TRANSCRIBER
        return HostedTranscriber(client, model, choice.stt_hints)
    from .whisper import Whisper

    return Whisper(_without_provider(choice.stt, "whisper", DEFAULT_STT), scheduler)


def _voice(name: str, choice: SpeechChoice, scheduler: Scheduler) -> Voice:
    if name.startswith(HOSTED):
        from .hosted import HostedVoice

        model, _, voice = name.partition(":")[2].rpartition("@")
        if not (model and voice):
            raise ConfigError(f"Write the voice {name!r} like compatible:MODEL@VOICE.")
        return HostedVoice(
            _client(name, "tts", choice.tts_base_url, choice.timeout_seconds), model, voice
        )
    from .piper import PiperVoice

    return PiperVoice(_without_provider(name, "piper", DEFAULT_TTS), scheduler)


def _client(name: str, job: str, base_url: str | None, timeout_seconds: float) -> Any:
    """OpenAI's key goes only to a model that is named as OpenAI's."""
    from .hosted import connect

    longest = timeout_seconds + LONGEST_TRANSCRIPTION_SECONDS * TIMEOUT_PER_SECOND
    if name.startswith("openai:"):
        if not (key := variable("OPENAI_API_KEY")):
            raise ConfigError(f"{name} needs OPENAI_API_KEY.")
        return connect(base_url, key, longest)
    if not base_url:
        raise ConfigError(f"{name} needs its server's address, in --{job}-base-url.")
    return connect(base_url, variable(f"ANTIPHON_{job.upper()}_API_KEY") or "none", longest)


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
