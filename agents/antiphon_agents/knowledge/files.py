"""Finding files in a folder, and telling when one has changed. All of it blocks."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..environment import user_path
from ..errors import ConfigError

UNWANTED = ("node_modules", "__pycache__", "__MACOSX", "site-packages")


def is_url(location: str) -> bool:
    return bool(re.match("(?i)https?://", location))


def root_of(given: str | Path) -> str:
    return str(given) if is_url(str(given)) else str(user_path(given).resolve())


def existing_root(given: str | Path) -> str:
    if not (is_url(root := root_of(given)) or Path(root).exists()):
        raise ConfigError(f"There is no file or folder {given}.")
    return root


def files_in(root: Path, is_ignored: Callable[[str], bool] = lambda _: False) -> Iterator[Path]:
    return (path for path, passed_over in walk(root, is_ignored) if not passed_over)


def walk(
    root: Path, is_ignored: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[Path, str]]:
    """Each file, and each folder that is not entered, with the reason if it is to be passed over.

    `is_ignored` gets relative paths.
    """
    errors: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=errors.append):
        within, entered = Path(folder).relative_to(root), []
        for name in sorted(names):
            if not is_ignored((within / name).as_posix()):
                yield Path(folder, name), _why_not(name)
        for name in sorted(subfolders):
            if not is_ignored(f"{(within / name).as_posix()}/"):
                path = Path(folder, name)
                if reason := _why_not(name) or "it is a link to a folder" * path.is_symlink():
                    yield path, reason
                else:
                    entered.append(name)
        subfolders[:] = entered
    yield from ((Path(error.filename), str(error.strerror)) for error in errors)


def _why_not(name: str) -> str:
    if name.startswith("."):
        return "it is hidden, and may hold secrets"
    if name.startswith("~$"):
        return "it is Word's lock on another file"
    return "it holds a program's own files" if name in UNWANTED else ""


def stamp_of(file: Path) -> str:
    """If it is the same, the file need not be read."""
    try:
        status = file.stat()
    except OSError:  # reading it will say why
        return "missing"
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
