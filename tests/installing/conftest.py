"""Fresh installs with no constraints, as users get them. `make test-install` runs these."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import needs

from .steps import PROJECT, build_wheel


@pytest.fixture(scope="package", autouse=True)
def no_way_to_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


def find_python(name):
    """The first that runs: pyenv has a shim for each version, whether it is selected or not."""
    for program in filter(None, (shutil.which(name, path=path) for path in os.get_exec_path())):
        if subprocess.run([program, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return program
    return needs.missing(f"Put {name}, with its venv module, on PATH to test an install on it.")


@pytest.fixture(
    scope="package",
    params=[(f"python3.{minor}", source) for minor in (11, 13) for source in ("wheel", "git")],
    ids="-".join,
)
def installed(request):
    """The folder of its programs. From git it is the last commit, and not the working tree."""
    python, source = find_python(request.param[0]), request.param[1]
    if source == "git" and not (PROJECT / ".git").exists():
        needs.missing("Clone the project with git to test an install from it.")
    with tempfile.TemporaryDirectory() as name:  # pytest would keep its own, and each is large
        folder = Path(name)
        package = build_wheel(folder) if source == "wheel" else f"git+{PROJECT.as_uri()}"
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
        pip = [folder / "venv/bin/pip", "install", "--quiet"]
        subprocess.run([*pip, "openai-agents", package], cwd=folder, check=True)
        yield folder / "venv/bin"
