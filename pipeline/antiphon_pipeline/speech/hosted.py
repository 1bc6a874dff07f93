"""Transcription and speech from OpenAI, or from any server with its audio routes."""

import asyncio
import io
import wave
from collections.abc import Iterator
from contextlib import contextmanager

import openai

from antiphon_agents import InputError, ModelError
from antiphon_agents.errors import first_line
from antiphon_agents.realtime.hints import HintStyle, hint_fields, hint_style
from antiphon_agents.transcription import decode_sound

from ..audio.pcm import AudioSegment
from .base import ANY_LANGUAGE, DUE_HEADER, OUTPUT_RATE, Hints, Words

SHORTEST_UPLOAD_SECONDS = 0.2
"""Servers refuse less than 0.1 s, which the last piece of a turn can be."""


def connect(base_url: str | None, api_key: str, timeout_seconds: float) -> openai.AsyncOpenAI:
    client = openai.AsyncOpenAI(
        base_url=base_url, api_key=api_key, timeout=timeout_seconds, max_retries=1
    )
    _ = client.audio.transcriptions, client.audio.speech  # which are imported on first use
    return client


class HostedTranscriber:
    is_multilingual = True

    def __init__(self, client: openai.AsyncOpenAI, model: str, style: HintStyle | None) -> None:
        self._client, self._model, self._style = client, model, style or hint_style(model)

    async def transcribe(self, audio: AudioSegment, hints: Hints, due: float) -> Words:
        language = None if hints.may_differ else hints.language
        with _as_model_errors(self._model):
            heard = await self._client.audio.transcriptions.create(
                file=("speech.wav", _as_wav(audio), "audio/wav"),
                model=self._model,
                extra_headers=_urgency(due),
                **hint_fields(self._style, hints.vocabulary, hints.prompt, language),
            )
            return Words(heard.text.strip(), heard.languages[0].code if heard.languages else None)


class HostedVoice:
    language = ANY_LANGUAGE

    def __init__(self, client: openai.AsyncOpenAI, model: str, voice: str) -> None:
        self.name = voice
        self._client, self._model = client, model

    async def synthesize(self, text: str, speed: float, due: float) -> AudioSegment:
        """As WAV, since servers differ in the rate of their bare PCM."""
        with _as_model_errors(self._model):
            spoken = await self._client.audio.speech.create(
                input=text,
                model=self._model,
                voice=self.name,
                speed=speed,
                response_format="wav",
                extra_headers=_urgency(due),
            )
            waveform = await asyncio.to_thread(decode_sound, spoken.content, OUTPUT_RATE)
        return AudioSegment.from_waveform(waveform, OUTPUT_RATE)


def _urgency(due: float) -> dict[str, str]:
    return {DUE_HEADER: f"{due - asyncio.get_running_loop().time():.3f}"}


def _as_wav(audio: AudioSegment) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, audio.rate, 0, "NONE", ""))
        writer.writeframes(audio.samples.tobytes())
        missing = max(0, SHORTEST_UPLOAD_SECONDS - audio.seconds)
        writer.writeframes(AudioSegment.silence(missing, audio.rate).samples.tobytes())
    return file.getvalue()


@contextmanager
def _as_model_errors(model: str) -> Iterator[None]:
    try:
        yield
    except openai.AuthenticationError as error:  # its message may quote the key
        raise ModelError(f"The provider of {model} refused its API key.") from error
    except (openai.APIError, InputError, AttributeError) as error:
        raise ModelError(f"{model} failed: {first_line(error)}") from error
