"""Agents defined in YAML, and the Python files that it refers to."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import pydantic
import yaml

from .agent import Agent
from .errors import ConfigError, describe_invalid, first_line


class _AgentEntry(pydantic.BaseModel, extra="forbid"):
    """The defaults here only make a key optional. Agent's own apply."""

    instructions: str = ""
    tools: list[str] = []
    model: str | None = None
    model_timeout: pydantic.PositiveFloat | None = None
    greeting: str | None = None
    idle_prompt: str | None = None
    idle_seconds: pydantic.PositiveFloat | None = None
    apology: str | None = None
    voice: str | None = None
    vocabulary: list[str] = []
    pronunciations: dict[str, str] = {}
    client_layer: bool | None = None


class _AgentFile(pydantic.BaseModel, extra="forbid"):
    agents: dict[str, _AgentEntry | None] = pydantic.Field(min_length=1)


class _TextLoader(yaml.SafeLoader):
    """Leaves `no`, `007` and `9:30` as they were typed. The schema says what is a number."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def agents_from_yaml(file: Path) -> list[Agent]:
    try:
        entries = _AgentFile.model_validate(_read_yaml(file) or {}).agents
    except pydantic.ValidationError as error:
        raise ConfigError(f"{file}: {describe_invalid(error)}") from None
    agents = []
    for name, entry in entries.items():
        given = (entry or _AgentEntry()).model_dump(exclude_none=True)
        given["tools"] = [_find_tool(reference, file) for reference in given["tools"]]
        agents.append(Agent(name, **given))
    return agents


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


def _read_yaml(file: Path) -> Any:
    try:
        return yaml.load(file.read_bytes(), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{file}, line {line}: {error.problem}.") from None
    except (yaml.YAMLError, OSError) as error:
        raise ConfigError(f"Cannot read {file} as UTF-8 text: {first_line(error)}.") from None


def _find_tool(reference: str, yaml_file: Path) -> Any:
    path, _, name = reference.rpartition(":")
    file = yaml_file.parent / path
    if file.suffix != ".py" or not file.is_file():
        raise ConfigError(f"{yaml_file}: the tool {reference!r} should be like tools.py:function.")
    if not callable(function := getattr(import_file(file), name, None)):
        raise ConfigError(f"{yaml_file}: {path} has no function {name!r}.")
    return function
