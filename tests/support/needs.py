"""What some tests need from the machine."""

import os
import shutil
from pathlib import Path

import pytest

from benchmarks.clips import read_clips

# Resolved on import, since each test runs in a folder of its own.
SPEECH_DIR = (chosen := os.environ.get("ANTIPHON_SPEECH_DIR")) and Path(chosen).resolve()


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def chromium():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    return found or missing("Install Chromium to test the page.")


def program(name, package):
    return shutil.which(name) or missing(f"Install {name} to run this test: Debian's {package}.")


def node_file(name):
    file = Path(__file__).parents[1] / "node_modules" / name
    return file if file.exists() else missing("Install Node.js and npm, and run `make test` again.")


def frameworks_python():
    """That of the environment which has Pipecat and LiveKit Agents."""
    python = Path(__file__).parents[1] / "conformance/frameworks/.venv/bin/python"
    return python if python.exists() else missing("Run `make test` to install Pipecat and LiveKit.")


def clips():
    if not (SPEECH_DIR and SPEECH_DIR.is_dir()):
        missing("Set ANTIPHON_SPEECH_DIR to test with recorded voices; see docs/development.md.")
    return read_clips(SPEECH_DIR)


def clip(name):
    return next(clip for clip in clips() if clip.name == name)
