"""A PostgreSQL server of the tests' own, on a socket in its folder."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from .needs import missing


class PostgreSql:
    def __init__(self, programs, folder, user):
        self._programs, self._folder, self._user = programs, folder, user

    def create_database(self):
        """The URL of an empty one."""
        self.run("createdb", "-h", self._folder, "-U", "test", name := f"test_{uuid.uuid4().hex}")
        return f"postgresql://test@/{name}?host={self._folder}"

    def start(self):
        options = f"-h '' -k {self._folder} -F"
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def crash(self):
        self.run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def run(self, program, *arguments, given=None):
        command, where = (
            [self._programs / program, *arguments],
            {"cwd": self._folder, "input": given},
        )
        return subprocess.check_output(command, user=self._user, text=True, **where)


@contextmanager
def postgresql():
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or next(reversed(debians), None)):
        missing("Install PostgreSQL to run this test.")
    with tempfile.TemporaryDirectory() as folder:
        if user := "nobody" if os.geteuid() == 0 else None:
            shutil.chown(folder, user)
        server = PostgreSql(Path(initdb).resolve().parent, folder, user)
        server.run("initdb", *"-D data -U test -A trust -E UTF8 --no-locale -N".split())
        server.start()
        try:
            yield server
        finally:
            server.crash()
