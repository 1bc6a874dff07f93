"""Settings from the environment."""

import os
import re
from pathlib import Path

from .errors import ConfigError

ESCAPED = re.compile(r"[\a\b\f\n\r\t\v]")
"""What becomes of a Windows path between double quotes, in .env, YAML and Python alike."""


class EscapedPath(ConfigError, ValueError):
    """A ValueError too, so that a setting's validator adds the setting's name."""


def variable(name: str) -> str:
    """Empty if it is unset, and without the spaces that come with a pasted value."""
    return os.environ.get(name, "").strip()


def user_path(written: str | Path) -> Path:
    """With ~ expanded. Path.expanduser would fail at a name such as ~$notes.docx."""
    path = Path(os.path.expanduser(written))  # noqa: PTH111
    if ESCAPED.search(str(path)) and not os.path.exists(path):  # noqa: PTH110 (which can raise)
        raise EscapedPath(
            f"There is no path {str(path)!r:.200}. Its backslashes were taken as escapes, "
            "so write it with forward slashes, as in C:/shop/tools"
        )
    return path
