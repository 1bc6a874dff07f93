from pathlib import Path

import pytest

from antiphon_pipeline.audio import Resampler
from tests.support.fake_speech import speech

THREADS = Path("/proc/self/task")


@pytest.mark.skipif(not THREADS.exists(), reason="Only Linux lists a process's threads.")
def test_a7_resamplers_keep_no_threads():
    before, resamplers = {*THREADS.iterdir()}, [Resampler(11_025) for _ in range(50)]
    assert all(resampler.feed(speech("hello")).seconds for resampler in resamplers)
    assert len({*THREADS.iterdir()} - before) < 10  # other tests' pools may still grow
