"""Checking options against their annotations, when the object that takes them is made."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from types import SimpleNamespace
from typing import Any, Self, TypeVar, get_type_hints

from .errors import ConfigError, suggest
from .option_types import OptionType

Target = TypeVar("Target", bound=Callable[..., Any])


def checked(target: Target) -> Target:
    """Decorates a function, or a class above its `@dataclass`.

    An unknown keyword or a value of the wrong type raises ConfigError. An option that takes a list
    arrives as a tuple. Annotations may name whatever the package exports, without importing it.
    """
    if not isinstance(target, type):
        return _checking(target, target)  # type: ignore[return-value]
    target.__init__ = _checking(target.__init__, target)  # type: ignore[misc]
    return target


class ClassOptions:
    """The base of a checked dataclass whose subclasses may give options as class attributes."""

    def __new__(cls, *_: Any, **__: Any) -> Self:
        # A subclass that is a dataclass has an __init__ that never calls its base's.
        ours = (each for each in cls.__mro__ if issubclass(each, ClassOptions))
        *subclasses, base = (each for each in ours if "__dataclass_fields__" in vars(each))
        for subclass in subclasses:
            if not hasattr(init := subclass.__init__, "checks_options"):
                subclass.__init__ = _checking(init, base)  # type: ignore[method-assign]
        return super().__new__(cls)


def annotation_of(owner: Callable[..., Any], name: str) -> Any:
    """With its constraints, or None if `owner` has no such option."""
    declaring: Sequence[Any] = [owner]
    if isinstance(owner, type):
        declaring = owner.__mro__ if is_dataclass(owner) else [owner.__init__]  # type: ignore[misc]
    for each in declaring:
        if (written := inspect.get_annotations(each).get(name)) is not None:
            names = vars(sys.modules[__package__]) | vars(sys.modules[each.__module__])
            holder = SimpleNamespace(__annotations__={name: written})
            return get_type_hints(holder, names, include_extras=True)[name]
    return None


@contextmanager
def naming(option: str) -> Iterator[None]:
    """For what is made of an option's value, by code that does not know the option."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"`{option}`: {error}") from error.__cause__


def _checking(function: Callable[..., Any], owner: Callable[..., Any]) -> Callable[..., Any]:
    signature, title = inspect.signature(function), owner.__name__
    parameters = signature.parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    known = {each.name: each for each in named if each.name != "self"}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)

    @functools.wraps(function)
    def check(*arguments: Any, **keywords: Any) -> Any:
        for name in (name for name in keywords if not (takes_any or name in known)):
            raise ConfigError(f"{title} has no option {name!r}. {suggest(name, known)}")
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise ConfigError(f"{title}: {error}.") from None
        given = bound.arguments
        if arguments and isinstance(arguments[0], ClassOptions):
            inherited = _class_options(type(arguments[0]))
            given.update({k: v for k, v in inherited.items() if k in known and k not in given})
        for name, value in given.items():
            if name in known and value is not _default(owner, name, known[name].default):
                given[name] = _checked_value(owner, name, value)
        return function(*bound.args, **bound.kwargs)

    check.checks_options = True  # type: ignore[attr-defined]
    return check


def _class_options(kind: Any) -> dict[str, Any]:
    named = (field.name for field in fields(kind) if field.default is not MISSING)
    attributes = {name: getattr(kind, name) for name in named}
    return {k: v for k, v in attributes.items() if not inspect.isdatadescriptor(v)}  # as a slot is


def _default(owner: Callable[..., Any], name: str, in_signature: Any) -> Any:
    """It needs no check, so a module may make an instance before the package has loaded."""
    return getattr(owner, name, in_signature) if isinstance(owner, type) else in_signature


def _checked_value(owner: Callable[..., Any], name: str, value: Any) -> Any:
    if not (option := _type_of(owner, name)):
        return value
    try:
        with naming(name):
            return option.check(value)
    except ValueError as found:
        raise ConfigError(f"{owner.__name__}'s `{name}` takes {option.words}, {found}.") from None


@functools.cache
def _type_of(owner: Callable[..., Any], name: str) -> OptionType | None:
    annotation = annotation_of(owner, name)
    return None if annotation is None else OptionType.of(annotation)
