"""Tools made from typed functions."""

import asyncio
import functools
import inspect
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints, overload

import anyio.to_thread
import docstring_parser
import pydantic
import pydantic_core

from .errors import ConfigError, describe_invalid
from .messages import ToolCall, ToolResult
from .thread import Thread

logger = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"


@dataclass(frozen=True)
class ToolContext:
    """Given to a parameter of this type, which the model does not see."""

    thread: Thread


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it."""

    name: str
    description: str
    parameters: Mapping[str, Any]


class Tool:
    """A function that an agent may call. Make one with `@tool`; calling it calls the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        side_effects: bool = False,
        timeout: float = 30,
    ) -> None:
        functools.update_wrapper(self, function)
        self.name = name or function.__name__
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise ConfigError(f"The tool name {self.name!r} must be 1-64 letters, digits, _ or -.")
        self.side_effects = side_effects
        self.timeout = timeout
        self._function = function
        hints = get_type_hints(function, include_extras=True)
        self._context_names = [name for name, hint in hints.items() if hint is ToolContext]
        self._arguments = self._model_arguments(hints)
        self.spec = self._describe()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    async def answer(self, call: ToolCall, context: ToolContext) -> ToolResult:
        """Run a model's call. A failure becomes a result that the model can act on."""
        try:
            parsed = self._arguments.model_validate_json(call.arguments.strip() or "{}")
        except pydantic.ValidationError as error:
            return ToolResult(call.id, f"Invalid arguments: {describe_invalid(error)}", True)
        fields = self._arguments.model_fields
        arguments = {str(fields[key].alias): value for key, value in parsed}
        deadline = asyncio.timeout(self.timeout)
        try:
            async with deadline:
                value = await self._invoke(arguments | dict.fromkeys(self._context_names, context))
            return ToolResult(call.id, _as_text(value))
        except Exception as error:
            if deadline.expired():
                return ToolResult(call.id, f"The tool gave no answer in {self.timeout:g} s.", True)
            logger.exception("The tool %s failed", self.name)
            return ToolResult(call.id, f"{type(error).__name__}: {error}", True)

    async def _invoke(self, arguments: dict[str, Any]) -> Any:
        run = functools.partial(self._function, **arguments)
        if inspect.iscoroutinefunction(self._function):
            return await run()
        value = await anyio.to_thread.run_sync(run, abandon_on_cancel=True)
        return await value if inspect.isawaitable(value) else value

    def _model_arguments(self, hints: dict[str, Any]) -> type[pydantic.BaseModel]:
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigError(f"The tool {self.name} can only have named parameters: {name}.")
            if name not in self._context_names:
                default = ... if parameter.default is parameter.empty else parameter.default
                # An alias, because pydantic keeps names such as `json` and `schema` for itself.
                field = pydantic.Field(default, alias=name)
                fields[f"argument_{name}"] = (hints.get(name, Any), field)
        try:
            return pydantic.create_model(self.name, **fields)
        except pydantic.PydanticUserError as error:
            raise ConfigError(
                f"The tool {self.name} has a parameter whose type JSON cannot express."
            ) from error

    def _describe(self) -> ToolSpec:
        docstring = docstring_parser.parse(inspect.getdoc(self._function) or "")
        schema = self._arguments.model_json_schema()
        del schema["title"]
        for documented in docstring.params:
            if documented.arg_name in schema["properties"] and documented.description:
                schema["properties"][documented.arg_name]["description"] = documented.description
        return ToolSpec(self.name, (docstring.description or "").strip(), schema)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, side_effects: bool = False, timeout: float = 30
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a tool from a function's name, type hints and docstring.

    In a call, a tool with `side_effects` waits until the caller has been silent a little longer,
    in case they change their mind.
    """
    return Tool(function, **options) if function else functools.partial(Tool, **options)


def _as_text(value: Any) -> str:
    if value is None:
        return "Done."
    return value if isinstance(value, str) else pydantic_core.to_json(value, fallback=str).decode()
