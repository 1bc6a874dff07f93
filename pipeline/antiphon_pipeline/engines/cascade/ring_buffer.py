"""The caller's most recent audio, addressed in milliseconds since the call began."""

from collections import deque
from itertools import islice

import numpy as np

from ...audio.pcm import AudioSegment, Samples
from ...speech.base import FRAME_SAMPLES, RATE
from ...turns.machine import FRAME_MS

LENGTH_MS = 30_000


class AudioRingBuffer:
    def __init__(self) -> None:
        self._frames: deque[bytes] = deque(maxlen=LENGTH_MS // FRAME_MS)
        self._recorded = 0

    def record(self, frame: Samples) -> None:
        self._frames.append(frame.tobytes())
        self._recorded += 1

    def between(self, start_ms: int, end_ms: int) -> AudioSegment:
        """As much of the span as is still held."""
        forgotten = self._recorded - len(self._frames)
        first, last = (max(0, ms // FRAME_MS - forgotten) for ms in (start_ms, end_ms))
        return AudioSegment(
            np.frombuffer(b"".join(islice(self._frames, first, last)), np.int16), RATE
        )

    def quietest_moment(self, start_ms: int, end_ms: int) -> int:
        levels = self.between(start_ms, end_ms).waveform.reshape(-1, FRAME_SAMPLES).std(axis=1)
        return start_ms + int(levels.argmin()) * FRAME_MS
