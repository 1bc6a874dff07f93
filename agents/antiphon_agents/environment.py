"""Settings from the environment."""

import os
from pathlib import Path


def variable(name: str) -> str:
    """Empty if it is unset, and without the spaces that come with a pasted value."""
    return os.environ.get(name, "").strip()


def user_path(written: str | Path) -> Path:
    """With ~ expanded. Path.expanduser would fail at a name such as ~$notes.docx."""
    return Path(os.path.expanduser(written))  # noqa: PTH111
