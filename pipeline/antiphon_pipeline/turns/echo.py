"""Recognising our own voice when it comes back from a speaker or a phone line."""

from collections import deque

import numpy as np

from ..audio.pcm import AudioSegment, Resampler, Samples, Waveform, join
from ..speech.base import RATE

LONGEST_DELAY_SECONDS = 1.0
MEMORY_SAMPLES = 16_384
WINDOW_SAMPLES = 1536
SIMILAR = 0.7
LEVEL_DECAY = 0.97
"""Per frame: the echo's level is forgotten in a second or two."""


class EchoGate:
    """Compares the last 96 ms of input with the last second of output, at every delay."""

    def __init__(self) -> None:
        self._resampler = Resampler(RATE)
        self._sent: deque[Samples] = deque(maxlen=64)
        self._sent_at = -np.inf
        self._heard = np.zeros(WINDOW_SAMPLES, np.float32)
        self._echo_level = 0.0

    def note_output(self, audio: AudioSegment, now: float) -> None:
        self._sent.append(self._resampler.feed(audio).samples)
        self._sent_at = now

    def is_echo(self, frame: Waveform, *, sounds_like_speech: bool, now: float) -> bool:
        """Call it for every frame of input, in order."""
        self._heard = np.concatenate([self._heard[len(frame) :], frame])
        self._echo_level *= LEVEL_DECAY
        if not sounds_like_speech or now - self._sent_at > LONGEST_DELAY_SECONDS:
            return False
        level = float(frame.std())
        if self._similarity() > SIMILAR:
            self._echo_level = max(self._echo_level, level)
            return True
        return level < self._echo_level / 2  # the gaps and reverberation between echoed words

    def _similarity(self) -> float:
        """The highest normalised cross-correlation."""
        sent = _flatten(AudioSegment(join(self._sent)[-MEMORY_SAMPLES:], RATE).waveform)
        heard = _flatten(self._heard)
        sent = np.pad(sent, (len(heard), 0))[-MEMORY_SAMPLES:]
        spectrum = np.fft.rfft(sent, MEMORY_SAMPLES) * np.fft.rfft(heard, MEMORY_SAMPLES).conj()
        products = np.fft.irfft(spectrum)[: len(sent) - len(heard)]
        sums = np.cumsum(np.square(sent), dtype=np.float64)
        energies = (sums[len(heard) :] - sums[: -len(heard)] + 1e-6) * (heard @ heard + 1e-12)
        return float(np.max(np.abs(products) / np.sqrt(energies), initial=0))


def _flatten(waveform: Waveform) -> Waveform:
    """Keep the telephone band. Any two voices of one pitch look alike in the bass."""
    return np.convolve(waveform, np.array([1, 2, 1, -1, -2, -1], np.float32))[5:-5].astype("f4")
