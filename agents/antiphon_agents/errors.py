"""Errors whose message is meant for people."""

from pydantic import ValidationError


class AntiphonError(Exception):
    """A failure whose one-line message names the cause."""


class ConfigError(AntiphonError):
    """A setting, file or name that the operator has to correct."""


class ModelError(AntiphonError):
    """A model failed, refused the request or ran out of time."""


class StorageError(AntiphonError):
    """The database could not be read or written."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def describe_invalid(error: ValidationError) -> str:
    """Each invalid field and what is wrong with it, on one line."""
    problems = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors())
    return "; ".join(f"{path}: {problem}" if path else problem for path, problem in problems)
