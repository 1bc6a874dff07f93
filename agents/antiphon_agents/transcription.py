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
LONGEST_MINUTES = 30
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

    pieces, length = [], 0
    try:
        with av.open(
            io.BytesIO(data), "r", container_options={"format_whitelist": FORMATS}
        ) as file:
            layout = "stereo" if file.streams.audio[0].channels == 2 else "mono"
            resampler = av.AudioResampler("fltp", layout, rate, threads=1)
            for frame in itertools.chain(file.decode(audio=0), [None]):
                for resampled in resampler.resample(frame):
                    pieces.append(_mixed(np.nan_to_num(resampled.to_ndarray())))
                    length += resampled.samples
                if length > LONGEST_MINUTES * 60 * rate:
                    raise InputError(f"The limit for a sound is {LONGEST_MINUTES} minutes.")
    except (av.FFmpegError, IndexError, ValueError, OSError):
        raise InputError("This is not a sound file in a known format, or it is damaged.") from None
    return np.concatenate([np.zeros(0, np.float32), *pieces])


def _mixed(channels: Any) -> Any:
    """Two channels in opposite phase, as from a miswired cable, would cancel out."""
    mix = channels.mean(axis=0)
    return mix if abs(mix).sum() > 0.1 * abs(channels[0]).sum() else channels[0]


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
