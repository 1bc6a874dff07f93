"""From an option's annotation to a strict check of its value, and to words for what it takes."""

import functools
import inspect
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, Strict, WrapValidator

Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(gt=0)]

WORDS = {
    str: "text",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    Path: "a path",
    NoneType: "None",
}
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
OPTIONAL_METHODS = ("can_hear", "warm_up", "close")
"""A model of the program's own answers text without them."""


@dataclass(frozen=True)
class OptionType:
    shape: Any
    """For pydantic. It would otherwise build objects from dicts, and know no protocols."""
    words: str

    @staticmethod
    def of(annotation: Any) -> "OptionType":
        kind, inner = get_origin(annotation) or annotation, get_args(annotation)
        if kind is Annotated:
            return _constrained(OptionType.of(inner[0]), inner[1:])
        if kind in (Union, UnionType):
            return _one_of([OptionType.of(each) for each in inner])
        if kind is Literal:
            return OptionType(annotation, " or ".join(map(repr, inner)))
        if kind is Any:
            return OptionType(Any, "anything")
        if kind is Callable:
            return OptionType(Callable, "a function")
        if kind in (int, float):
            return OptionType(Annotated[kind, Strict()], WORDS[kind])
        if getattr(kind, "_is_protocol", False) and kind.__module__ != "collections.abc":
            return _with_members_of(kind)
        if inner and issubclass(kind, Mapping):
            return _mapping(*map(OptionType.of, inner))
        if inner and issubclass(kind, Iterable) and kind is not os.PathLike:
            return _list(OptionType.of(inner[0]))
        wanted = os.PathLike if kind is Path else kind
        return OptionType(InstanceOf[wanted], WORDS.get(kind) or _a(kind.__name__))  # type: ignore[misc, valid-type]

    def check(self, value: Any) -> Any:
        """Raises ValueError, whose words go on from those for what it takes."""
        try:
            return self._adapter.validate_python(value)
        except pydantic.ValidationError as error:
            deepest = max(error.errors(), key=lambda each: len(each["loc"]))
            wrong, is_choice = deepest["input"], deepest["type"] == "literal_error"
            shown = repr(wrong) if is_choice and isinstance(wrong, str) else _found(wrong)
            found = f"not {shown}" if wrong is value else f"but holds {shown}"
            raise ValueError(found) from None

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        shape: Any = Annotated[self.shape, WrapValidator(_keeping_numbers)]
        return pydantic.TypeAdapter(shape)


def _keeping_numbers(value: Any, validate: Callable[[Any], Any]) -> Any:
    """So that 10 is not shown as 10.0."""
    return value if isinstance(valid := validate(value), float) else valid


def _constrained(plain: OptionType, constraints: tuple[Any, ...]) -> OptionType:
    limits = [limit for each in constraints for limit in getattr(each, "metadata", ())]
    bounds = " and ".join(
        f"{word} {getattr(limit, name):,}"
        for name, word in BOUNDS.items()
        for limit in limits
        if hasattr(limit, name)
    )
    return OptionType(Annotated[plain.shape, *constraints], f"{plain.words} {bounds}".strip())


def _one_of(choices: list[OptionType]) -> OptionType:
    shape = functools.reduce(operator.or_, (Annotated[each.shape, None] for each in choices))
    words = ", or ".join(dict.fromkeys(each.words for each in choices))
    return OptionType(Annotated[shape, Field(union_mode="left_to_right")], words)


def _mapping(key: OptionType, value: OptionType) -> OptionType:
    shape = dict[key.shape, value.shape]  # type: ignore[name-defined]
    return OptionType(shape, f"a dict from {key.words} to {value.words}")


def _list(item: OptionType) -> OptionType:
    def as_tuple(given: Any) -> Any:
        """A lone name, path or number stands for a list of one."""
        if isinstance(given, str | os.PathLike | int):
            return (given,)
        is_list = isinstance(given, Iterable) and not isinstance(given, Mapping | bytes)
        return tuple(given) if is_list else given

    shape = Annotated[tuple[item.shape, ...], Strict(), BeforeValidator(as_tuple)]  # type: ignore[name-defined]
    return OptionType(shape, "a list" if item.shape is Any else f"a list (each {item.words})")


def _with_members_of(protocol: type) -> OptionType:
    methods = [name for name, each in vars(protocol).items() if inspect.isfunction(each)]
    methods = [name for name in methods if name[0] != "_" and name not in OPTIONAL_METHODS]
    names = [*inspect.get_annotations(protocol), *methods]

    def check(value: Any) -> Any:
        has_all = all(hasattr(value, name) for name in names)
        if not has_all or not all(_can_call(value, name) for name in methods):
            raise ValueError
        return value

    words = f"an object with {', '.join(f'`{name}`' for name in names)}"
    return OptionType(Annotated[Any, AfterValidator(check)], words)


def _can_call(value: Any, method: str) -> bool:
    """A class that was given in place of its instance has methods that lack their `self`."""
    lacks_self = inspect.isclass(value) and inspect.isfunction(
        inspect.getattr_static(value, method)
    )
    return callable(getattr(value, method)) and not lacks_self


def _found(value: Any) -> str:
    """Text is not quoted, since it may be a secret."""
    if value is None or isinstance(value, int | float):
        return repr(value)
    if inspect.isclass(value):
        return f"the class {value.__name__}"
    if isinstance(value, str):
        return "text"
    return "a function" if inspect.isroutine(value) else _a(type(value).__name__)


def _a(name: str) -> str:
    return f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}"
