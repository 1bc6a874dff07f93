"""The words in a sound file. The libraries for it are imported on first use."""

import functools
import io
import itertools
import os
import threading
from pathlib import Path
from typing import Any

import anyio.to_thread

from .cores import usable_cores
from .errors import InputError
from .media import read_source
from .runtime import current_runtime

DEFAULT_WHISPER = "openai/whisper-base.en"
MULTILINGUAL_WHISPER = "openai/whisper-base"
RATE = 16_000
SHORTEST_SECONDS, LONGEST_MINUTES = 0.1, 30
MIX_SECONDS = 5
OPPOSED = -0.1
"""Channels whose correlation over MIX_SECONDS is below this are in opposite phase."""
FORMATS = "wav,mp3,flac,ogg,mov,mpeg,matroska,aac,aiff,caf,amr,au"
"""Not playlists, which would make FFmpeg open other files."""

_loading = threading.Lock()


async def transcribe(source: bytes | str | Path, *, allow_private_urls: bool = False) -> str:
    """The words in a sound file, given as its bytes, its path or its URL."""
    samples = await anyio.to_thread.run_sync(
        decode_sound, await read_source(source, allow_private_urls)
    )
    if lent := current_runtime().transcriber:
        return await lent(samples)
    return await anyio.to_thread.run_sync(_transcribe, samples, abandon_on_cancel=True)


def decode_sound(data: bytes, rate: int = RATE) -> Any:
    """A file's first audio track as mono floats. Its content tells its format."""
    import av
    import numpy as np

    mixed, block, length = list[Any](), list[Any](), 0
    try:
        with av.open(
            io.BytesIO(data), "r", container_options={"format_whitelist": FORMATS}
        ) as file:
            resampler = av.AudioResampler("flt", rate=rate, threads=1)
            for frame in itertools.chain(file.decode(audio=0), [None]):
                for resampled in resampler.resample(frame):
                    block.append(resampled.to_ndarray().reshape(resampled.samples, -1))
                    length += resampled.samples
                if length > LONGEST_MINUTES * 60 * rate:
                    raise InputError(f"The limit for a sound is {LONGEST_MINUTES} minutes.")
                if block and (frame is None or length > (len(mixed) + 1) * MIX_SECONDS * rate):
                    mixed.append(_mixed(np.concatenate(block)))
                    block.clear()
    except (av.FFmpegError, IndexError, ValueError, OSError):
        problem = "This is not a sound file in a known format, or it is damaged or cut off."
        raise InputError(problem) from None
    if length < SHORTEST_SECONDS * rate:  # decoders make a few samples of a part of a frame
        raise InputError(f"The file is cut off, or holds less than {SHORTEST_SECONDS} s of sound.")
    return np.concatenate(mixed)


def _mixed(samples: Any) -> Any:
    """Channels in opposite phase, as from a miswired cable, are turned over, or they would cancel.

    `samples` has a column for each channel. The mix is about as loud as the loudest one.
    """
    import numpy as np

    samples = np.nan_to_num(samples).clip(-1, 1)
    centred = samples - samples.mean(axis=0)
    covariance = centred.T @ centred
    levels = np.sqrt(covariance.diagonal()) + 1e-9
    loudest = levels.argmax()
    signs = np.where(covariance[loudest] < OPPOSED * levels * levels[loudest], -1, 1)
    return centred @ (signs * signs[0] * levels[loudest] / levels.sum()).astype(np.float32)


def _transcribe(samples: Any) -> str:
    with _loading:
        whisper = _load(
            os.getenv("ANTIPHON_STT", "").removeprefix("whisper:") or MULTILINGUAL_WHISPER
        )
    segments, _ = whisper.transcribe(samples, vad_filter=True)
    return "".join(segment.text for segment in segments).strip()


@functools.cache
def _load(name: str) -> Any:
    from faster_whisper import WhisperModel

    from .models.whisper_files import find_whisper

    folder = str(find_whisper(name))
    return WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=usable_cores())
