"""Files on the local disk for changes that the database has not taken yet."""

import logging
import os
import secrets
import shutil
import threading
import time
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Literal

import anyio.to_thread
import pydantic
from filelock import BaseFileLock, FileLock, Timeout

from ..errors import first_line
from .base import Change, thread_digest

logger = logging.getLogger(__name__)

LOCK = "lock"


class Backlog(pydantic.BaseModel):
    """One thread's unsaved changes."""

    format: Literal[1] = 1
    thread_id: str
    changes: Sequence[Change]
    opened_at: float
    """A thread that has been deleted since stays deleted."""
    written_at: float = pydantic.Field(default_factory=time.time)


class Spool:
    """Each process writes to a folder of its own, and holds that folder's lock while it lives."""

    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / secrets.token_hex(8)
        self._claim, self._claiming = _lock_of(self._folder), threading.Lock()

    async def write(self, backlog: Backlog) -> None:
        """One with no changes removes the thread's file. A failure is only logged."""
        try:
            await anyio.to_thread.run_sync(self._write, backlog)
        except (OSError, ValueError) as error:
            logger.error("Thread %s is only in memory: %s", backlog.thread_id, first_line(error))

    async def orphans(self) -> AsyncGenerator[Backlog]:
        """What dead processes left. Each file is deleted once the next is asked for."""
        for folder in await anyio.to_thread.run_sync(_folders_in, self._root):
            if claim := await anyio.to_thread.run_sync(_take_over, folder):
                try:
                    for file, backlog in await anyio.to_thread.run_sync(_read, folder):
                        yield backlog
                        await anyio.to_thread.run_sync(file.unlink)
                    await anyio.to_thread.run_sync(shutil.rmtree, folder, True)
                finally:
                    claim.release()

    def close(self) -> None:
        self._claim.release()

    def _write(self, backlog: Backlog) -> None:
        file = self._folder / f"{thread_digest(backlog.thread_id)}.json"
        if not backlog.changes:
            file.unlink(missing_ok=True)
            return
        with self._claiming:
            if not self._claim.is_locked:
                self._root.mkdir(0o700, parents=True, exist_ok=True)
                self._claim.acquire()
        with (draft := file.with_suffix(".draft")).open("wb") as opened:
            opened.write(backlog.model_dump_json().encode())
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(file)


def _lock_of(folder: Path) -> BaseFileLock:
    return FileLock(folder / LOCK, thread_local=False)


def _folders_in(root: Path) -> list[Path]:
    return [lock.parent for lock in root.glob(f"*/{LOCK}")]


def _take_over(folder: Path) -> BaseFileLock | None:
    try:
        (claim := _lock_of(folder)).acquire(blocking=False)
    except Timeout:
        return None
    return claim


def _read(folder: Path) -> list[tuple[Path, Backlog]]:
    return [(f, Backlog.model_validate_json(f.read_bytes())) for f in folder.glob("*.json")]
