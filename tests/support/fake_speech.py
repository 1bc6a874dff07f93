"""Speech models for a caller who whistles: each word is a tone of its own pitch."""

import asyncio
import itertools
import zlib

import numpy as np

from antiphon_pipeline.audio.pcm import AudioSegment, join
from antiphon_pipeline.speech.base import Speech, Words

RATE = 24_000
WORD_SECONDS = 0.3
LOWEST_HZ, STEP_HZ = 300, 25
_words = []


def tone(hz, seconds, rate=RATE):
    waveform = 0.3 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)
    return AudioSegment.from_waveform(waveform, rate)


def silence(seconds, rate=RATE):
    return AudioSegment(np.zeros(round(seconds * rate), np.int16), rate)


def hiss(seconds, seed=0):
    """Loud enough for the detector, with no words in it."""
    waveform = np.random.default_rng(seed).normal(0, 0.1, round(seconds * RATE))
    return AudioSegment.from_waveform(waveform, RATE)


def speech(text):
    _words.extend(word for word in dict.fromkeys(text.split()) if word not in _words)
    pitches = [LOWEST_HZ + STEP_HZ * _words.index(word) for word in text.split()]
    assert max(pitches) < 3400, "Reuse words: the telephone band has no pitches left."
    return together(*(tone(hz, WORD_SECONDS) for hz in pitches))


def together(*sounds):
    return AudioSegment(join(sound.samples for sound in sounds), sounds[0].rate)


def pitch(audio):
    """None unless the audio is one clear tone."""
    power = np.abs(np.fft.rfft(audio.waveform * np.hanning(len(audio.samples)), audio.rate)) ** 2
    peak = int(power.argmax())
    return peak if power[max(0, peak - 40) : peak + 40].sum() > 0.95 * power.sum() > 0 else None


class Detector:
    async def speech_probabilities(self, frames):
        return [float(frame.std() > 0.01) for frame in frames]


class Transcriber:
    is_multilingual = True

    def __init__(self, seconds=0.15):
        self.seconds = seconds
        self.heard, self.hints = [], None

    async def transcribe(self, audio, hints, due):
        self.heard.append(audio)
        self.hints = hints
        await asyncio.sleep(self.seconds)
        pitches = (pitch(chunk) for chunk in audio.chunks(0.05))
        numbers = (hz and round((hz - LOWEST_HZ) / STEP_HZ) + 1 for hz in pitches)
        lasting = [number for number, run in itertools.groupby(numbers) if len(list(run)) > 2]
        return Words(" ".join(_words[number - 1] for number in lasting if number))


class Voice:
    def __init__(self, name="plain", seconds=0.05, language="en"):
        self.name, self.seconds, self.language = name, seconds, language
        self.said = []

    async def synthesize(self, text, speed, due):
        self.said.append(text)
        await asyncio.sleep(self.seconds)
        return hiss(len(text.split()) * WORD_SECONDS / speed, seed=zlib.crc32(text.encode()))


def fake_speech():
    voices = {name: Voice(name) for name in ("plain", "deep")}
    voices["german"] = Voice("german", language="de")
    return Speech(Detector, Transcriber(), voices["plain"], voices)
