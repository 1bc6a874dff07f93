"""The `.env` file in the working folder."""

import logging
import os
import re
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from antiphon_agents import ConfigError

logger = logging.getLogger(__name__)

NAME = re.compile(r"[\w.-]+")
DELIBERATE_ESCAPE = re.compile(r"""\\[\\'"]""")


def load_env_file() -> None:
    """Into the environment, since providers' keys and tools' own settings are there too."""
    file = Path(".env").absolute()
    if not file.exists() or file.is_dir():  # a virtual environment may have this name
        return
    try:
        with file.open(encoding="utf-8-sig") as stream:
            found = {each.key: each for each in parse_stream(stream) if _is_usable(each, file)}
    except (ValueError, OSError) as error:
        raise ConfigError(f"Cannot read {file} as UTF-8 text: {error}") from error
    for name, binding in found.items():
        try:
            os.environ.setdefault(str(name), str(binding.value))
        except ValueError:
            problem = f"{name} has a character that the environment cannot hold in this locale"
            raise ConfigError(f"{file}, {_lines(binding)}: {problem}.") from None


def _is_usable(binding: Binding, file: Path) -> bool:
    """Says what is wrong, but never quotes the line, since it may hold a secret."""
    name, value, where = binding.key, binding.value, f"{file}, {_lines(binding)}"
    if name is None and not binding.error:  # a comment
        return False
    if name is None or value is None or not NAME.fullmatch(name):
        logger.warning("%s: ignored. Write it as NAME=value, and close any quotes.", where)
        return False
    if _lost_backslashes(binding.original.string, value):
        fix = "To keep them, leave out the quotes or double each backslash."
        logger.warning("%s: backslashes in %s were taken as escapes. %s", where, name, fix)
    return True


def _lost_backslashes(written: str, value: str) -> bool:
    is_as_written = re.search(rf"""=\s*['"]?{re.escape(value)}""", written)
    return not is_as_written and "\\" in DELIBERATE_ESCAPE.sub("", written)


def _lines(binding: Binding) -> str:
    """The library counts from the blank lines before a statement."""
    text, start = binding.original
    first = start + text.removesuffix(text.lstrip()).count("\n")
    last = first + text.strip().count("\n")
    return f"line {first}" if first == last else f"lines {first} to {last}"
