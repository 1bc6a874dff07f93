"""Writing a sound file, whole or piece by piece, so that it can be sent while it is made."""

import io
from pathlib import Path
from typing import Literal

import av
import numpy as np

from antiphon_agents import InputError
from antiphon_agents.environment import user_path

from .pcm import AudioSegment

FileFormat = Literal["mp3", "opus", "aac", "flac", "wav", "pcm"]

FORMATS: dict[FileFormat, tuple[str, str, str]] = {
    "mp3": ("mp3", "libmp3lame", "audio/mpeg"),
    "opus": ("ogg", "libopus", "audio/ogg"),
    "aac": ("adts", "aac", "audio/aac"),
    "flac": ("flac", "flac", "audio/flac"),
    "wav": ("wav", "pcm_s16le", "audio/wav"),
    "pcm": ("s16le", "pcm_s16le", "audio/pcm"),
}
"""The container, the codec and the media type."""
SUFFIXES = {f".{name}": kind for name, kind in FORMATS.items()} | {".ogg": FORMATS["opus"]}
BITS_PER_SECOND = 64_000
OPTIONS = {"flush_packets": "1", "page_duration": "100000"}


class _Sink(bytearray):
    write = bytearray.extend


class SoundWriter:
    def __init__(self, file_format: FileFormat, rate: int, layout: str = "mono") -> None:
        container, codec, self.media_type = FORMATS[file_format]
        self._sink = _Sink()
        self._file = av.open(self._sink, "w", container, container_options=OPTIONS)
        stream = self._file.add_stream(codec, rate, layout=layout, bit_rate=BITS_PER_SECOND)
        assert isinstance(stream, av.AudioStream)
        self._stream = stream

    def write(self, *channels: AudioSegment) -> bytes:
        if channels[0].seconds:
            planes = np.stack([channel.samples for channel in channels])
            frame = av.AudioFrame.from_ndarray(planes, "s16p", self._stream.layout.name)
            frame.sample_rate = channels[0].rate
            self._file.mux(self._stream.encode(frame))
        return self._take()

    def finish(self) -> bytes:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return self._take()

    def _take(self) -> bytes:
        written = bytes(self._sink)
        self._sink.clear()
        return written


def check_sound_name(file: Path) -> None:
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"The name {file} should end in one of: {', '.join(SUFFIXES)}.")
    if not user_path(file).parent.is_dir():
        raise InputError(f"There is no folder {file.parent}.")


def save_sound(audio: AudioSegment, file: Path) -> None:
    """Unlike a stream, its header gives its length."""
    container, codec, _ = SUFFIXES[file.suffix.lower()]
    with av.open(data := io.BytesIO(), "w", container) as writer:
        stream = writer.add_stream(codec, audio.rate, layout="mono", bit_rate=BITS_PER_SECOND)
        assert isinstance(stream, av.AudioStream)
        writer.mux([*stream.encode(audio.to_frame()), *stream.encode(None)])
    try:
        user_path(file).write_bytes(data.getvalue())
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
