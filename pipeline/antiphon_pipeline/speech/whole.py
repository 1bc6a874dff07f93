"""Transcribing a sound that came whole, however long it is."""

import asyncio
from collections.abc import Iterator

from ..audio import Audio, Waveform
from .base import FRAME_SAMPLES, LONGEST_TRANSCRIPTION_SECONDS, RATE, Hints, Transcriber

CUT_SEARCH_FRAMES = 128
BEHIND_CALLS_SECONDS = 5


async def transcribe_file(transcriber: Transcriber, waveform: Waveform) -> str:
    texts = []
    for piece in pieces(await asyncio.to_thread(Audio.from_waveform, waveform, RATE)):
        due = asyncio.get_running_loop().time() + BEHIND_CALLS_SECONDS
        texts.append((await transcriber.transcribe(piece, Hints(), due)).text.strip())
    return " ".join(filter(None, texts))


def pieces(audio: Audio) -> Iterator[Audio]:
    """Short enough for a transcriber, and cut at quiet moments."""
    rest, longest = audio.resampled(RATE).samples, LONGEST_TRANSCRIPTION_SECONDS * RATE
    while len(rest) > longest:
        earliest = longest - CUT_SEARCH_FRAMES * FRAME_SAMPLES
        levels = rest[earliest:longest].reshape(-1, FRAME_SAMPLES).std(axis=1)
        cut = earliest + int(levels.argmin()) * FRAME_SAMPLES
        yield Audio(rest[:cut], RATE)
        rest = rest[cut:]
    if len(rest):
        yield Audio(rest, RATE)
