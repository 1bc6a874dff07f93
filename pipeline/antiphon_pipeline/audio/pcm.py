"""Mono 16-bit audio, its resampling, and its forms on the wire."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Literal, Self

import av
import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.int16]
Waveform = NDArray[np.float32]
"""Samples between -1 and 1, as models take them."""

FULL_SCALE = 32768


@dataclass(frozen=True, eq=False)
class AudioSegment:
    samples: Samples
    rate: int
    g711: "tuple[Encoding, bytes] | None" = None
    """The bytes that it came as, one to a sample, which can go out again untouched."""

    @classmethod
    def from_waveform(cls, waveform: Waveform, rate: int) -> Self:
        scaled = np.clip(waveform * FULL_SCALE, -FULL_SCALE, FULL_SCALE - 1)
        return cls(scaled.astype(np.int16), rate)

    @classmethod
    def silence(cls, seconds: float, rate: int) -> Self:
        return cls(np.zeros(round(seconds * rate), np.int16), rate)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def waveform(self) -> Waveform:
        return self.samples.astype(np.float32) / np.float32(FULL_SCALE)

    def chunks(self, seconds: float) -> Iterator["AudioSegment"]:
        size = round(seconds * self.rate)
        for start in range(0, len(self.samples), size):
            yield self._slice(start, start + size)

    def part(self, from_seconds: float, to_seconds: float) -> "AudioSegment":
        return self._slice(*(max(0, round(at * self.rate)) for at in (from_seconds, to_seconds)))

    def _slice(self, start: int, end: int) -> "AudioSegment":
        g711 = self.g711 and (self.g711[0], self.g711[1][start:end])
        return AudioSegment(self.samples[start:end], self.rate, g711)

    def resampled(self, rate: int) -> "AudioSegment":
        """For a whole sound. A stream needs a Resampler, or it clicks between chunks."""
        resampler = Resampler(rate)
        return AudioSegment(join([resampler.feed(self).samples, resampler.flush().samples]), rate)

    def to_frame(self) -> av.AudioFrame:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(self.samples)[None], "s16", "mono")
        frame.sample_rate = self.rate
        return frame


def join(pieces: Iterable[Samples]) -> Samples:
    return np.concatenate([np.empty(0, np.int16), *pieces])


class Resampler:
    """Converts a stream to one rate, whatever its own rate is or becomes."""

    def __init__(self, rate: int) -> None:
        self._rate = self._source_rate = rate
        self._filter: av.AudioResampler | None = None

    def feed(self, audio: AudioSegment) -> AudioSegment:
        if audio.rate != self._source_rate:
            self._source_rate, self._filter = audio.rate, None
        if audio.rate == self._rate or not len(audio.samples):
            return AudioSegment(audio.samples, self._rate)
        # By default it keeps an idle thread for each core, until the garbage collector comes.
        self._filter = self._filter or av.AudioResampler("s16", "mono", self._rate, threads=1)
        return self._collect(self._filter.resample(audio.to_frame()))

    def flush(self) -> AudioSegment:
        """The last few samples, which the filter was holding back."""
        finished, self._filter = self._filter, None
        return self._collect(finished.resample(None) if finished else [])

    def _collect(self, frames: list[av.AudioFrame]) -> AudioSegment:
        return AudioSegment(join(_samples(frame) for frame in frames), self._rate)


class Encoding(Enum):
    """Their values are the protocol's names."""

    PCM = "audio/pcm"
    PCMU = "audio/pcmu"
    PCMA = "audio/pcma"

    @property
    def rate(self) -> int:
        return 24_000 if self is Encoding.PCM else 8_000

    @property
    def sample_bytes(self) -> int:
        return 2 if self is Encoding.PCM else 1

    @property
    def described(self) -> dict[str, object]:
        return {"type": self.value} | ({"rate": self.rate} if self is Encoding.PCM else {})


class Decoder:
    """From bytes in chunks of any size, even half a sample."""

    def __init__(self, encoding: Encoding, rate: int | None = None) -> None:
        self.encoding, self.rate = encoding, rate or encoding.rate
        self._odd_byte = b""

    def decode(self, data: bytes) -> AudioSegment:
        if self.encoding is Encoding.PCM:
            data = self._odd_byte + data
            self._odd_byte = data[len(data) & ~1 :]
            return AudioSegment(np.frombuffer(data, "<i2", len(data) // 2), self.rate)
        samples = _g711_samples(self.encoding)[np.frombuffer(data, np.uint8)]
        return AudioSegment(samples, self.rate, (self.encoding, data))


class Encoder:
    """To bytes, from a stream at any rate."""

    def __init__(self, encoding: Encoding, rate: int | None = None) -> None:
        self.encoding = encoding
        self._resampler = Resampler(rate or encoding.rate)

    def encode(self, audio: AudioSegment) -> bytes:
        if audio.g711 and audio.g711[0] is self.encoding:
            return audio.g711[1]
        return self._pack(self._resampler.feed(audio))

    def flush(self) -> bytes:
        return self._pack(self._resampler.flush())

    @functools.cached_property
    def _codec(self) -> av.AudioCodecContext:
        return _open_codec(self.encoding, "w")

    def _pack(self, audio: AudioSegment) -> bytes:
        if self.encoding is Encoding.PCM or not len(audio.samples):
            return audio.samples.astype("<i2", copy=False).tobytes()
        return b"".join(bytes(packet) for packet in self._codec.encode(audio.to_frame()))


@functools.cache
def _g711_samples(encoding: Encoding) -> Samples:
    frames = _open_codec(encoding, "r").decode(av.Packet(bytes(range(256))))
    return join(map(_samples, frames))


def _open_codec(encoding: Encoding, mode: Literal["r", "w"]) -> av.AudioCodecContext:
    codec = av.CodecContext.create("pcm_mulaw" if encoding is Encoding.PCMU else "pcm_alaw", mode)
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.layout, codec.format = encoding.rate, "mono", "s16"
    return codec


def _samples(frame: av.AudioFrame) -> Samples:
    return np.frombuffer(bytes(frame.planes[0]), np.int16, frame.samples)
