"""Errors whose message is meant for people."""

import difflib
from collections.abc import Iterable

from pydantic import ValidationError


class AntiphonError(Exception):
    """A failure whose one-line message names the cause."""


class ConfigError(AntiphonError):
    """A setting, file or name that the operator has to correct."""


class ModelError(AntiphonError):
    """A model failed, refused the request or ran out of time."""


class InputError(AntiphonError):
    """A message, file, URL or task that cannot be used."""


class ToolError(AntiphonError):
    """Raised by a tool to tell the model what went wrong, with no traceback in the log."""


class BusyError(AntiphonError):
    """Too much is waiting already. Later it may work."""


class StorageError(AntiphonError):
    """The database could not be read or written."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote in one of ours."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).strip().partition("\n")[0] or type(error).__name__


def suggest(given: str, known: Iterable[str]) -> str:
    """The fix for a name that is not one of those known."""
    known = list(known)
    if close := difflib.get_close_matches(given, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def describe_invalid(error: ValidationError) -> str:
    """Each invalid field and what is wrong with it, on one line."""
    problems = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors())
    return "; ".join(f"{path}: {problem}" if path else problem for path, problem in problems)
