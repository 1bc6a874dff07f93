"""Finding files in a folder, and telling when one has changed. All of it blocks."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..environment import user_path
from ..errors import ConfigError

UNWANTED_FOLDERS = ("node_modules", "__pycache__", "__MACOSX", "site-packages")


def is_url(location: str) -> bool:
    return bool(re.match("(?i)https?://", location))


def root_of(given: str | Path) -> str:
    return str(given) if is_url(str(given)) else str(user_path(given).resolve())


def existing_root(given: str | Path) -> str:
    if not (is_url(root := root_of(given)) or Path(root).exists()):
        raise ConfigError(f"There is no file or folder {given}.")
    return root


def files_in(root: Path, is_ignored: Callable[[str], bool] = lambda _: False) -> Iterator[Path]:
    """Not hidden ones, which hold secrets, nor Word's locks. `is_ignored` gets relative paths."""
    for folder, subfolders, names in os.walk(root):
        within = Path(folder).relative_to(root)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name[0] != "." and name not in UNWANTED_FOLDERS
            if not is_ignored(f"{(within / name).as_posix()}/")
        )
        for name in sorted(names):
            if not (name.startswith((".", "~$")) or is_ignored((within / name).as_posix())):
                yield Path(folder, name)


def stamp_of(file: Path) -> str:
    """If it is the same, the file need not be read."""
    status = file.stat()
    return f"{status.st_mtime_ns} {status.st_size}"


def version_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def has_changed(location: str, version: str) -> bool:
    """Not if its folder is missing too, since it may have been indexed on another machine."""
    if not (version and (file := Path(location)).is_absolute()):
        return False
    try:
        return version_of(file.read_bytes()) != version
    except FileNotFoundError:
        return file.parent.is_dir()
    except OSError:
        return False
