"""Tools made from functions."""

from __future__ import annotations

import asyncio
import copy
import functools
import inspect
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack, get_type_hints, overload

import docstring_parser
import pydantic
import pydantic_core

from ..calling import call_anything, contained
from ..errors import ConfigError, ToolError
from ..media import load_media
from ..messages import Image, ToolCall, ToolResult
from ..models.base import Model, ToolSpec
from ..options import checked
from ..phone import digit_collector
from ..schemas import Schema
from ..thread import Thread

if TYPE_CHECKING:
    from ..agent import Agent

logger = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"
FAILED = "The tool failed."


class ArgumentsError(ToolError, ValueError):
    """A model's arguments do not fit the tool."""


@dataclass(frozen=True)
class ToolContext:
    """Given to a parameter of this type, which the model does not see."""

    thread: Thread
    agent: Agent
    in_call: bool = False

    async def collect_digits(self, count: int | None = None, *, seconds: float = 15) -> str:
        """Keys that a phone caller presses, which the model and the thread never see.

        It ends at `#`, after `count` keys or at a pause, and is empty if none comes in `seconds`.
        """
        if not (self.in_call and (collect := digit_collector.get())):
            raise ToolError("Only a caller on the phone can type digits.")
        return await collect(count, seconds)


@dataclass(frozen=True)
class Said:
    """Returned by a tool that answers the user itself, which saves asking the model again."""

    words: str
    output: str


class ToolOptions(TypedDict, total=False):
    name: str | None
    description: str | None
    side_effects: bool
    confirm: str | bool
    timeout: float
    holding_phrase: str


@checked
class Tool:
    """A function that an agent may call. Make one with `@tool`; calling it calls the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        side_effects: bool = False,
        confirm: str | bool = False,
        timeout: float = 30,
        holding_phrase: str = "",
    ) -> None:
        """With `parameters`, a JSON Schema, the function takes the arguments as one dict."""
        functools.update_wrapper(self, function)
        self.name = name or function.__name__
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise ConfigError(f"The tool name {self.name!r} must be 1-64 letters, digits, _ or -.")
        self.side_effects, self.confirm, self.timeout = (
            side_effects or bool(confirm),
            confirm,
            timeout,
        )
        self.holding_phrase, self._function = holding_phrase, function
        hints = get_type_hints(function, include_extras=True)
        self._context_names = [name for name, hint in hints.items() if hint is ToolContext]
        self._arguments = Schema(self._model(hints) if parameters is None else parameters)
        self.spec = self._describe(description)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __get__(self, owner: object, _: type | None = None) -> Self:
        """As a method, it is bound to its object."""
        if owner is None or "self" not in inspect.signature(self._function).parameters:
            return self
        bound = copy.copy(self)
        bound._function = functools.partial(self._function, owner)
        return bound

    @property
    def suits_a_panel(self) -> bool:
        """Members work unheard and several times over, so they may only look things up."""
        return not self.side_effects

    def is_offered_to(self, model: Model) -> bool:
        return True

    def read_arguments(self, call: ToolCall) -> dict[str, Any]:
        """Raises ToolError. The operator's validators run here, and may raise anything."""
        try:
            with contained():
                parsed = self._arguments.parse(call.arguments.strip() or "{}")
                if not isinstance(parsed, pydantic.BaseModel):
                    return dict(parsed)
        except ValueError as error:
            raise ArgumentsError(f"Invalid arguments: {error}") from None
        except ToolError:
            raise
        except Exception:
            logger.exception("The tool %s failed to check its arguments", self.name)
            raise ToolError(FAILED) from None
        return {str(type(parsed).model_fields[key].alias): value for key, value in parsed}

    async def answer(self, call: ToolCall, context: ToolContext) -> ToolResult:
        """Run a model's call. Of an exception's text, the model gets only a ToolError's."""
        deadline = asyncio.timeout(self.timeout)
        try:
            async with deadline:
                value = await call_anything(self._with_arguments(call, context))
                return await _as_result(call, value, context)
        except ToolError as error:
            return ToolResult(call.id, str(error), True)
        except Exception:
            if deadline.expired():
                return ToolResult(call.id, f"The tool gave no answer in {self.timeout:g} s.", True)
            logger.exception("The tool %s failed", self.name)
            return ToolResult(call.id, FAILED, True)

    def _with_arguments(self, call: ToolCall, context: ToolContext) -> Callable[[], Any]:
        arguments = self.read_arguments(call)
        run = functools.partial(self._function, **dict.fromkeys(self._context_names, context))
        if self._arguments.is_typed:
            return functools.partial(run, **arguments)
        return functools.partial(run, arguments)

    def _model(self, hints: dict[str, Any]) -> type[pydantic.BaseModel]:
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigError(f"The tool {self.name} can only have named parameters: {name}.")
            if name not in ("self", *self._context_names):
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

    def _describe(self, description: str | None) -> ToolSpec:
        docstring = docstring_parser.parse(inspect.getdoc(self._function) or "")
        schema = {key: value for key, value in self._arguments.json.items() if key != "title"}
        properties = schema.setdefault("properties", {})
        for documented in docstring.params:
            if documented.arg_name in properties and documented.description:
                properties[documented.arg_name]["description"] = documented.description
        return ToolSpec(self.name, (description or docstring.description or "").strip(), schema)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a tool from a function's name, type hints and docstring. See docs/tools.md."""
    return Tool(function, **options) if function else functools.partial(Tool, **options)


async def _as_result(call: ToolCall, value: Any, context: ToolContext) -> ToolResult:
    if isinstance(value, Said):
        return ToolResult(call.id, value.output, say=value.words)
    parts = value if isinstance(value, list | tuple) else [value]
    if images := [part for part in parts if isinstance(part, Image)]:
        loaded = [await load_media(image, context.agent.allow_private_urls) for image in images]
        texts = [as_text(part) for part in parts if not isinstance(part, Image)]
        output = "\n".join([*texts, "The user has been shown the image."])
        return ToolResult(call.id, output, images=tuple(loaded))
    return ToolResult(call.id, as_text(value))


def as_text(value: Any) -> str:
    if value is None:
        return "Done."
    if isinstance(value, str):
        return value
    with contained():  # a generator or a `__str__` is the operator's code too
        return pydantic_core.to_json(value, fallback=_described).decode()


def _described(value: object) -> str:
    """An exception that is returned, as by `gather`, is as private as one that is raised."""
    if isinstance(value, asyncio.Future) and value.done() and not value.cancelled():
        value = value.exception() or value
    if isinstance(value, BaseException) and not isinstance(value, ToolError):
        logger.error("A result holds an exception", exc_info=value)
        return FAILED
    return str(value)


def tool_name(text: str) -> str:
    """The nearest name that every provider accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:64]
