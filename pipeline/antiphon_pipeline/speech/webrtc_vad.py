"""WebRTC's VAD: microseconds a frame, but it takes most loud noises for speech."""

from collections.abc import Sequence

import webrtcvad

from ..audio.pcm import AudioSegment, Waveform
from .base import RATE

STRICTEST = 3
LONGEST_FRAME_SAMPLES = 480


class WebRtcDetector:
    def __init__(self) -> None:
        self._vad = webrtcvad.Vad(STRICTEST)

    async def speech_probabilities(self, frames: Waveform) -> Sequence[float]:
        rows = AudioSegment.from_waveform(frames[:, :LONGEST_FRAME_SAMPLES], RATE).samples
        return [float(self._vad.is_speech(row.tobytes(), RATE)) for row in rows]
