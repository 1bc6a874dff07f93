"""Transcribing a sound that came whole, however long it is."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass

from ..audio.pcm import AudioSegment, Waveform
from .base import FRAME_SAMPLES, LONGEST_TRANSCRIPTION_SECONDS, RATE, Hints, Speech, Words

CUT_SEARCH_FRAMES = 128
FRAME_SECONDS = FRAME_SAMPLES / RATE
BLOCK_FRAMES = 32
"""The detector takes no more at once, since live calls share it."""
SPEECH_PROBABILITY = 0.2
MARGIN_SECONDS = 0.25
JOINED_GAP_SECONDS, JOINED_SECONDS = 1.0, 10
BEHIND_CALLS_SECONDS = 30


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    words: Words


async def transcribe_file(speech: Speech, waveform: Waveform) -> str:
    return " ".join([each.words.text async for each in segments(speech, waveform, Hints())])


async def segments(speech: Speech, waveform: Waveform, hints: Hints) -> AsyncIterator[Segment]:
    """The stretches of speech in a sound at RATE, one short job at a time."""
    probabilities = await _speech_probabilities(speech, waveform)
    has_begun = False  # a short file does not wait
    for start, end in await asyncio.to_thread(_stretches, probabilities):
        stretch = waveform[round(start * RATE) : round(end * RATE)]
        for piece in pieces(await asyncio.to_thread(AudioSegment.from_waveform, stretch, RATE)):
            if has_begun:
                await speech.priority_gate.wait_for_calls()
            has_begun = True
            due = asyncio.get_running_loop().time() + BEHIND_CALLS_SECONDS
            if (words := await speech.transcriber.transcribe(piece, hints, due)).text:
                yield Segment(start, start + piece.seconds, words)
            start += piece.seconds


async def _speech_probabilities(speech: Speech, waveform: Waveform) -> list[float]:
    frames = waveform[: len(waveform) - len(waveform) % FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    detector, found = speech.new_detector(), list[float]()
    for start in range(0, len(frames), BLOCK_FRAMES):
        found += await detector.speech_probabilities(frames[start : start + BLOCK_FRAMES])
        await asyncio.sleep(0)
    return found


def _stretches(probabilities: Sequence[float]) -> list[tuple[float, float]]:
    """Short ones are joined, since a word is heard better beside its neighbours."""
    runs: list[tuple[float, float]] = []
    for at in (i * FRAME_SECONDS for i, p in enumerate(probabilities) if p >= SPEECH_PROBABILITY):
        start = max(0, at - MARGIN_SECONDS)
        if runs and start <= runs[-1][1]:
            start = runs.pop()[0]
        runs.append((start, at + FRAME_SECONDS + MARGIN_SECONDS))
    joined = runs[:1]
    for start, end in runs[1:]:
        if start - joined[-1][1] < JOINED_GAP_SECONDS and end - joined[-1][0] <= JOINED_SECONDS:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def pieces(audio: AudioSegment) -> Iterator[AudioSegment]:
    """Short enough for a transcriber, and cut at quiet moments."""
    rest, longest = audio.resampled(RATE).samples, LONGEST_TRANSCRIPTION_SECONDS * RATE
    while len(rest) > longest:
        earliest = longest - CUT_SEARCH_FRAMES * FRAME_SAMPLES
        levels = rest[earliest:longest].reshape(-1, FRAME_SAMPLES).std(axis=1)
        cut = earliest + int(levels.argmin()) * FRAME_SAMPLES
        yield AudioSegment(rest[:cut], RATE)
        rest = rest[cut:]
    if len(rest):
        yield AudioSegment(rest, RATE)
