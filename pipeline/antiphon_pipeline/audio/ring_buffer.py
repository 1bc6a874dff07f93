"""The most recent audio of a stream, addressed in milliseconds since the stream began.

It is one buffer: with an object for each chunk, garbage collections would hold up every call.
"""

from .pcm import AudioSegment, Decoder, Encoder, Encoding


class AudioRingBuffer:
    def __init__(self, rate: int = Encoding.PCM.rate, frame_ms: int | None = None) -> None:
        """It starts as PCM at `rate`. With `frame_ms`, times are rounded down to whole frames."""
        self.end_ms = 0.0
        self._rate, self._frame_ms = rate, frame_ms
        self._encoder, self._data = Encoder(Encoding.PCM, rate), bytearray()

    def use(self, encoding: Encoding) -> None:
        if encoding is not self._encoder.encoding:
            kept = self.between(0, self.end_ms)
            self._encoder, self._rate = Encoder(encoding), encoding.rate
            self._data = bytearray(self._encoder.encode(kept) + self._encoder.flush())

    def add(self, audio: AudioSegment) -> bytes:
        self.end_ms += audio.seconds * 1000
        self._data += (data := self._encoder.encode(audio))
        return data

    def forget_before(self, ms: float) -> None:
        del self._data[: self._position(ms)]

    def bytes_between(self, start_ms: float, end_ms: float) -> bytes:
        return bytes(self._data[self._position(start_ms) : self._position(end_ms)])

    def between(self, start_ms: float, end_ms: float) -> AudioSegment:
        """As much of the span as is still held."""
        decoder = Decoder(self._encoder.encoding, self._rate)
        return decoder.decode(self.bytes_between(start_ms, end_ms))

    @property
    def bytes_per_ms(self) -> int:
        return self._rate // 1000 * self._encoder.encoding.sample_bytes

    def _position(self, ms: float) -> int:
        if self._frame_ms:
            ms -= ms % self._frame_ms
        samples_since = round((self.end_ms - ms) * self._rate / 1000)
        return max(0, len(self._data) - samples_since * self._encoder.encoding.sample_bytes)
