from pathlib import Path

import pytest

from antiphon_pipeline.audio.pcm import AudioSegment, Resampler
from antiphon_pipeline.session.playout import Pace, Playout
from tests.support.fake_speech import speech

THREADS = Path("/proc/self/task")


@pytest.mark.skipif(not THREADS.exists(), reason="Only Linux lists a process's threads.")
def test_resamplers_keep_no_threads():
    before, resamplers = {*THREADS.iterdir()}, [Resampler(11_025) for _ in range(50)]
    assert all(resampler.feed(speech("hello")).seconds for resampler in resamplers)
    assert len({*THREADS.iterdir()} - before) < 10  # other tests' pools may still grow


@pytest.mark.virtual_time
async def test_audio_is_cut_up_only_when_it_comes_too_early():
    playout, sent = Playout(Pace(0.12), chunk_seconds=0.06), []
    for _ in range(2):
        await playout.play(AudioSegment.silence(0.1, 8000), sent.append, goes_on=True)
    assert [chunk.seconds for chunk in sent] == [0.1, 0.06, 0.04]
