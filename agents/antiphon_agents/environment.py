"""Settings from the environment."""

import os


def variable(name: str) -> str:
    """Empty if it is unset, and without the spaces that come with a pasted value."""
    return os.environ.get(name, "").strip()
