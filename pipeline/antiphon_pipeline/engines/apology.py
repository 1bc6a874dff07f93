"""An apology that needs no model, for when no voice can say the agent's own."""

import asyncio
import functools
from pathlib import Path

import numpy as np

from antiphon_agents import Agent
from antiphon_agents.transcription import decode_sound

from ..audio.pcm import AudioSegment
from ..speech.base import OUTPUT_RATE

RECORDING = Path(__file__).with_name("apology.opus")
"""Synthesized with Piper's en_US-ljspeech-medium, whose data set is in the public domain."""
RECORDED_WORDS = "Sorry, something went wrong on my side. Please try again."
TONES_HZ = (660, 550, 440)
TONE_SECONDS, TONE_VOLUME = 0.3, 0.25


async def built_in_apology(agent: Agent) -> tuple[str, AudioSegment]:
    """The words and their sound. An agent of another language gets falling tones."""
    if agent.language in (None, "en", "auto"):
        return RECORDED_WORDS, await asyncio.to_thread(_recording)
    return "", _tones()


@functools.cache
def _recording() -> AudioSegment:
    return AudioSegment.from_waveform(
        decode_sound(RECORDING.read_bytes(), OUTPUT_RATE), OUTPUT_RATE
    )


@functools.cache
def _tones() -> AudioSegment:
    times = np.arange(round(TONE_SECONDS * OUTPUT_RATE)) / OUTPUT_RATE
    tones = [np.sin(2 * np.pi * hz * times) * np.hanning(len(times)) for hz in TONES_HZ]
    return AudioSegment.from_waveform(
        (TONE_VOLUME * np.concatenate(tones)).astype(np.float32), OUTPUT_RATE
    )
