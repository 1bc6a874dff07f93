"""Optional parts, whose libraries are installed as extras."""

from importlib import import_module
from typing import Any

from .errors import ConfigError


def import_extra(module: str, extra: str, needed_by: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"{needed_by} needs the extra `{extra}`. Install Antiphon again with it, "
            f'such as: pip install ".[{extra}]"'
        ) from error
