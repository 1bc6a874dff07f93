"""Writing a sound file piece by piece, so that it can be sent while it is made."""

from typing import Literal

import av

from .audio import Audio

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
BITS_PER_SECOND = 64_000
OPTIONS = {"flush_packets": "1", "page_duration": "100000"}


class _Sink(bytearray):
    write = bytearray.extend


class SoundWriter:
    def __init__(self, file_format: FileFormat, rate: int) -> None:
        container, codec, self.media_type = FORMATS[file_format]
        self._sink = _Sink()
        self._file = av.open(self._sink, "w", container, container_options=OPTIONS)
        stream = self._file.add_stream(codec, rate, layout="mono", bit_rate=BITS_PER_SECOND)
        assert isinstance(stream, av.AudioStream)
        self._stream = stream

    def write(self, audio: Audio) -> bytes:
        if audio.seconds:
            self._file.mux(self._stream.encode(audio.to_frame()))
        return self._take()

    def finish(self) -> bytes:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return self._take()

    def _take(self) -> bytes:
        written = bytes(self._sink)
        self._sink.clear()
        return written
