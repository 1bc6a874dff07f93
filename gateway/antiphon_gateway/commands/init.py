"""`antiphon init`: a small application to start from."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from antiphon_agents import ConfigError

from .options import errors_in_one_line

STARTER = files("antiphon_gateway") / "starter"
FILES = {
    "antiphon.yaml": "the agent",
    "tools.py": "what it can do",
    "scenarios.yaml": "its tests",
    "site/index.html": "a page that calls it",
    ".env": "settings and keys",
    ".gitignore": "keeps those out of git",
}
OPTIONAL = (".env", ".gitignore")
NEXT = """
  antiphon serve antiphon.yaml --reload    then open the link that it prints
  antiphon talk antiphon.yaml              speak to it here
  antiphon test                            have a simulated caller try it
"""


def init(folder: Annotated[Path, typer.Argument(help="Where to put it.")] = Path()) -> None:
    """Write a small working application. No file is overwritten."""
    with errors_in_one_line():
        there = [name for name in FILES if (folder / name).exists()]
        if taken := [name for name in there if name not in OPTIONAL]:
            raise ConfigError(f"{folder / taken[0]} exists already. Name another folder.")
        for name, purpose in FILES.items():
            if name not in there:
                _write(folder / name, (STARTER / f"{Path(name).name.lstrip('.')}.txt").read_bytes())
            typer.echo(f"  {name:<16} {'yours is kept' if name in there else purpose}")
    move = f"\n  cd {shlex.quote(str(folder))}" if folder != Path() else ""
    typer.echo(f"\nNext:{move}{NEXT}")


def _write(file: Path, content: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600 if file.name == ".env" else 0o666)
        file.write_bytes(content)
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}.") from None
