"""The default models, which the first run downloads."""

import asyncio
import dataclasses
import sys

import pytest

from antiphon_agents.cores import usable_cores
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.speech.loading import SpeechChoice, load_speech
from tests.support.process import serve_command


@pytest.fixture(scope="session")
def speech():
    loaded = asyncio.run(load_speech(SpeechChoice(), Scheduler(usable_cores())))
    config = loaded.default_voice._voice.config
    config.noise_scale = config.noise_w_scale = 0  # so that a text always sounds the same
    return dataclasses.replace(loaded, load=lambda: 0)  # the real figure is in wall time


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """`antiphon serve` as a new user runs it."""
    command = [sys.executable, "-m", "antiphon_gateway"]
    with serve_command(command, tmp_path_factory.mktemp("served")) as process:
        yield process
