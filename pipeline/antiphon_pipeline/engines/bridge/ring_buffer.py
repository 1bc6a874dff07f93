"""The caller's latest audio, in the encoding that upstream takes.

It is one buffer: with an object for each chunk, garbage collections would hold up every call.
"""

from ...audio.pcm import AudioSegment, Decoder, Encoder, Encoding


class EncodedRingBuffer:
    def __init__(self) -> None:
        self.end_ms = 0.0
        self._encoder, self._data = Encoder(Encoding.PCM), bytearray()

    def use(self, encoding: Encoding) -> None:
        if encoding is not self._encoder.encoding:
            kept, self._encoder = self.between(0, self.end_ms), Encoder(encoding)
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
        return Decoder(self._encoder.encoding).decode(self.bytes_between(start_ms, end_ms))

    @property
    def bytes_per_ms(self) -> int:
        return self._encoder.encoding.rate // 1000 * self._encoder.encoding.sample_bytes

    def _position(self, ms: float) -> int:
        encoding = self._encoder.encoding
        samples_since = round((self.end_ms - ms) * encoding.rate / 1000)
        return max(0, len(self._data) - samples_since * encoding.sample_bytes)
