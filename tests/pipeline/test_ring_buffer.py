import numpy as np

from antiphon_pipeline.audio.pcm import AudioSegment, Encoding
from antiphon_pipeline.audio.ring_buffer import AudioRingBuffer


def counting(seconds, rate):
    """Each sample's value is the millisecond that it belongs to."""
    return AudioSegment(np.arange(seconds * 1000, dtype=np.int16).repeat(rate // 1000), rate)


def milliseconds_in(audio):
    return sorted(set(audio.samples.tolist()))


def test_a_span_is_found_by_its_time_after_older_audio_is_forgotten():
    buffer = AudioRingBuffer()
    buffer.add(counting(2, 24_000))
    buffer.forget_before(1000)
    assert milliseconds_in(buffer.between(1200, 1210)) == [*range(1200, 1210)]
    assert milliseconds_in(buffer.between(900, 1005)) == [*range(1000, 1005)]
    assert milliseconds_in(buffer.between(1995, 3000)) == [*range(1995, 2000)]
    assert buffer.between(0, 500).seconds == 0


def test_times_are_rounded_down_to_whole_frames():
    buffer = AudioRingBuffer(16_000, frame_ms=32)
    buffer.add(counting(1, 16_000))
    audio = buffer.between(40, 100)
    assert (audio.rate, milliseconds_in(audio)) == (16_000, [*range(32, 96)])


def test_a_change_of_encoding_keeps_the_audio_at_its_time():
    buffer = AudioRingBuffer()
    buffer.add(counting(2, 24_000))
    buffer.use(Encoding.PCMU)
    audio = buffer.between(1000, 1100)
    assert (audio.rate, audio.seconds, buffer.bytes_per_ms) == (8000, 0.1, 8)
    assert abs(audio.samples.mean() - 1050) < 20
