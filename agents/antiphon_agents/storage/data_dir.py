"""The folder for the database, the key and saved definitions."""

import os
from pathlib import Path

from ..environment import user_path
from ..errors import ConfigError

DEFAULT_DATA_DIR = Path(".antiphon")


def data_dir_from_environment() -> Path:
    return user_path(os.getenv("ANTIPHON_DATA_DIR") or DEFAULT_DATA_DIR)


def make_data_dir(folder: Path) -> Path:
    """Create the folder, private to its owner and ignored by git."""
    try:
        if not folder.is_dir():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise ConfigError(f"Cannot use {folder} as the data folder: {error.strerror}.") from error
    return folder
