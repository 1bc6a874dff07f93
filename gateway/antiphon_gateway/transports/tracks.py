"""Audio to and from aiortc's media tracks."""

import asyncio
from fractions import Fraction

import av
import numpy as np
from aiortc import MediaStreamTrack, RTCRtpReceiver
from aiortc.jitterbuffer import JitterBuffer
from aiortc.mediastreams import MediaStreamError

from antiphon_pipeline.audio.pcm import AudioSegment, Resampler, Samples, join

RATE = 48_000
PACKET_SAMPLES = 960
LONGEST_CATCH_UP_SECONDS = 0.2


class SpeakerTrack(MediaStreamTrack):
    """A packet every 20 ms, of silence when there is nothing to say."""

    kind = "audio"

    def __init__(self) -> None:
        super().__init__()
        self._resampler = Resampler(RATE)
        self._unsent = join([])
        self._sent_samples = 0
        self._next_at = 0.0

    def play(self, audio: AudioSegment) -> None:
        self._unsent = join([self._unsent, self._resampler.feed(audio).samples])[-RATE:]

    def clear(self) -> None:
        self._unsent = join([])
        self._resampler.flush()

    async def recv(self) -> av.AudioFrame:
        if self.readyState != "live":
            raise MediaStreamError
        now = asyncio.get_running_loop().time()
        if now - self._next_at > LONGEST_CATCH_UP_SECONDS:
            self._next_at = now
        await asyncio.sleep(self._next_at - now)
        self._next_at += PACKET_SAMPLES / RATE
        frame = AudioSegment(self._next_packet(), RATE).to_frame()
        frame.pts, frame.time_base = self._sent_samples, Fraction(1, RATE)
        self._sent_samples += PACKET_SAMPLES
        return frame

    def _next_packet(self) -> Samples:
        packet, self._unsent = np.split(self._unsent, [PACKET_SAMPLES])
        return np.pad(packet, (0, PACKET_SAMPLES - len(packet)))


def hear_without_delay(receiver: RTCRtpReceiver) -> None:
    """aiortc holds back four packets, as a loudspeaker needs. Turns run on audio time."""
    vars(receiver)["_RTCRtpReceiver__jitter_buffer"] = JitterBuffer(capacity=16, prefetch=0)


def mono_audio(frame: av.AudioFrame) -> AudioSegment:
    """From the interleaved 16-bit frames that aiortc decodes."""
    channels = frame.to_ndarray().reshape(frame.samples, -1)
    return AudioSegment(channels.mean(axis=1).astype(np.int16), frame.sample_rate)
