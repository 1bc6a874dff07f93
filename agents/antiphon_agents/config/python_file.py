"""The Python files that hold agents or their tools."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from ..environment import user_path
from ..errors import ConfigError, first_line, suggest


def import_file(file: Path) -> ModuleType:
    """Run a Python file once, with its folder on the import path."""
    file = file.resolve()
    known = sys.modules.get(file.stem)
    name = file.stem if not known or getattr(known, "__file__", "") == str(file) else str(file)
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
        where = f"{file}, line {frames[-1].lineno}" if frames else file
        raise ConfigError(f"{where}: {type(error).__name__}: {first_line(error)}") from error
    return module


def find_object(reference: str, folder: Path) -> Any:
    """`reference` is like `tools.py:order_status`."""
    path, _, name = reference.rpartition(":")
    file = folder / user_path(path.strip(" ").replace("\\", "/"))
    if file.suffix != ".py":
        raise ConfigError(f"{reference!r} should be like tools.py:function.")
    if not file.is_file():
        raise ConfigError(f"There is no file {file}. Give its path from this file's folder.")
    names = {k: v for k, v in vars(import_file(file)).items() if not k.startswith("__")}
    if name.strip() not in names:
        raise ConfigError(f"{path} has no {name!r}. {suggest(name, names)}")
    return names[name.strip()]
