"""Reading YAML into a shape, with errors that name the file, the key and the fix."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from pydantic_core import ErrorDetails, PydanticCustomError

from ..errors import ConfigError, first_line, suggest
from ..option_types import Positive

JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?", re.IGNORECASE | re.ASCII)
NO_TEXT = re.compile(r"[\0\ud800-\udfff]")
ODD_SPACE = re.compile(r" *(-|[\w-]+:)?[^\S \t\r]")
"""Where YAML needs a plain one. They come along with text from a web page."""
FIXES = {
    "missing": "This key is required. Add it",
    "list_type": "Write a list, with a dash before each entry",
    "dict_type": "Write `key: value` lines, indented under it",
    "model_type": "Write `key: value` lines, indented under it",
    "string_type": "Write text. Put it in quotes if it has a colon or begins with a bracket",
    "bool_parsing": "Write true or false",
}


class YamlEntry(pydantic.BaseModel):
    """A mapping with known keys. One that is left empty counts as absent."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        for key in given:
            if key not in cls.model_fields:
                cls.on_unknown_key(key, suggest(str(key), cls.model_fields))
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def on_unknown_key(cls, key: Any, fix: str) -> None:
        details = {"key": key, "fix": fix}
        raise PydanticCustomError("unknown_key", "There is no such key. {fix}", details)

    def given(self, *left_out: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.model_fields_set - {*left_out}}


Shape = TypeVar("Shape", bound=YamlEntry)


class _Unquoted(str):
    pass


class _TextLoader(yaml.SafeLoader):
    """Leaves `no`, `007` and `9:30` as they were typed. The shape says what is a number."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_scalar(self, node: Any) -> Any:
        text = super().construct_scalar(node)
        if found := NO_TEXT.search(text):
            problem = f"{found[0]!r} is no character. Put text with a backslash in single quotes"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)
        return text if getattr(node, "style", None) else _Unquoted(text)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value} is given twice. Remove one"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _typed(value: Any) -> Any:
    match value:
        case dict():
            return {str(key): _typed(inner) for key, inner in value.items()}
        case list():
            return [_typed(inner) for inner in value]
        case _Unquoted():
            return json.loads(value.lower()) if JSON_LITERAL.fullmatch(value) else str(value)
    return value


def _expand(text: str) -> str:
    def look_up(found: re.Match[str]) -> str:
        if (value := os.environ.get(found[1], found[2])) is None:
            raise ValueError(f"{found[1]} is not set. Put it in the environment or in .env")
        return value

    return re.sub(r"\$\{(\w+)(?::-?([^}]*))?\}", look_up, text)


Data = Annotated[dict[str, Any], pydantic.BeforeValidator(_typed)]
"""Free-form, so numbers and booleans are told by how they are written, as in JSON."""
Expanded = Annotated[str, pydantic.AfterValidator(_expand)]
"""With `${NAME}` or `${NAME:default}` taken from the environment."""
Seconds = Annotated[Positive, pydantic.Field(allow_inf_nan=False)]
Temperature = Annotated[float, pydantic.Field(ge=0, le=2)]


def read_yaml(file: Path, shape: type[Shape]) -> Shape:
    try:
        data = yaml.load(file.read_bytes(), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = "" if type(error) is yaml.MarkedYAMLError else _syntax_fix(error.problem_mark)
        raise ConfigError(f"{file}, line {line}: {error.problem}.{fix}") from None
    except (yaml.YAMLError, OSError, RecursionError) as error:
        raise ConfigError(f"Cannot read {file} as UTF-8 text: {first_line(error)}.") from None
    except Exception as error:  # PyYAML raises every kind for these
        raise ConfigError(f"{file} has a wrong !!tag or \\escape: {first_line(error)}.") from None
    try:
        return shape.model_validate(data)
    except RecursionError:
        raise ConfigError(f"{file} has an *alias inside its own &anchor.") from None
    except pydantic.ValidationError as error:
        raise ConfigError("\n".join(_describe(file, each) for each in error.errors())) from None


def _syntax_fix(mark: yaml.Mark | None) -> str:
    lines = ((mark and mark.buffer) or "").split("\n")
    for number, line in enumerate(lines, 1):
        if ODD_SPACE.match(line):
            return f" Line {number} has a no-break or other special space. Type a plain one there."
    return " Check its indentation (spaces only), and quote text that has a colon."


@contextmanager
def blaming(file: Path, key: str) -> Iterator[None]:
    """The innermost key is the one that an error names."""
    try:
        yield
    except ConfigError as error:
        if str(error).startswith(f"{file}: "):
            raise
        raise ConfigError(f"{file}: {key}: {error}") from error.__cause__
    except (OSError, ValueError, RuntimeError) as error:  # as for a malformed path or URL
        raise ConfigError(f"{file}: {key}: {first_line(error)}") from error


def _describe(file: Path, error: ErrorDetails) -> str:
    path = [*error["loc"], *([error["ctx"]["key"]] if error["type"] == "unknown_key" else [])]
    key = ".".join(str(part) for part in path if not str(part).startswith("<"))  # a union's tag
    problem = FIXES.get(error["type"], error["msg"].removeprefix("Value error, "))
    end = "" if problem.endswith((".", "?")) else "."
    return f"{file}: {key or 'the top level'}: {problem}{end}"
