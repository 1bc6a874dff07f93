"""The audio of a call's latest messages, for clients that retrieve them."""

import numpy as np

from ..audio.pcm import AudioSegment

KEPT_SECONDS = 45


class Recordings:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[bytearray, int]] = {}
        """Samples and their rate. An object for each chunk would burden the garbage collector."""
        self._seconds = 0.0

    def add(self, item_id: str, audio: AudioSegment) -> None:
        while self._seconds + audio.seconds > KEPT_SECONDS:
            if (oldest := next(iter(self._kept), item_id)) == item_id:
                return  # a long message keeps its beginning
            data, rate = self._kept.pop(oldest)
            self._seconds -= len(data) / 2 / rate
        data, _ = self._kept.setdefault(item_id, (bytearray(), audio.rate))
        data += audio.samples.tobytes()
        self._seconds += audio.seconds

    def get(self, item_id: str, seconds: float | None = None) -> AudioSegment | None:
        if item_id not in self._kept:
            return None
        data, rate = self._kept[item_id]
        audio = AudioSegment(np.frombuffer(bytes(data), np.int16), rate)
        return audio if seconds is None else audio.part(0, seconds)
