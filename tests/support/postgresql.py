"""A PostgreSQL server of the tests' own, on a socket in its folder."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from .needs import missing


@contextmanager
def postgresql():
    """Yields a function that makes an empty database and gives its URL."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or next(reversed(debians), None)):
        missing("Install PostgreSQL to run this test.")
    programs, user = Path(initdb).resolve().parent, "nobody" if os.geteuid() == 0 else None

    def run(program, *arguments):
        command = [programs / program, *arguments]
        subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

    def create():
        run("createdb", "-h", folder, "-U", "test", name := f"test_{uuid.uuid4().hex}")
        return f"postgresql://test@/{name}?host={folder}"

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "-D", "data", "-l", "log", "-o", f"-h '' -k {folder} -F", "-w", "start")
        try:
            yield create
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
