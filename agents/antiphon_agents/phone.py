"""Phone numbers as people write them, and a tool's way to the keypad."""

import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from .errors import ConfigError

NUMBER = re.compile(r"\+?[0-9*#]{1,32}")
SIP_ADDRESS = re.compile(r"sip:[\w.+%*-]+@[\w.:\[\]-]+(;[\w.=-]+)*", re.ASCII)
SEPARATORS = re.compile(r"\(0\)|[\s()./\u200e\u200f\u202a-\u202e\u2010-\u2015-]")
"""With the dashes and direction marks that come along from a contact list."""
HIDDEN_NUMBERS = ("266696687", "86282452253", "7378742833", "2562533", "8656696")
"""ANONYMOUS, UNAVAILABLE, RESTRICTED, BLOCKED and UNKNOWN on a keypad, which carriers send."""

digit_collector: ContextVar[Callable[[int | None, float], Awaitable[str]] | None] = ContextVar(
    "digit_collector", default=None
)


def plain_number(written: str) -> str:
    """Without spaces, dashes and brackets. What is no number stays as it is."""
    plain = SEPARATORS.sub("", written)
    return plain if NUMBER.fullmatch(plain) else written.strip()


def number_key(written: str) -> str:
    """Carriers differ over the plus sign."""
    return plain_number(written).removeprefix("+").casefold()


def identifies_caller(written: str) -> bool:
    """False for what carriers send in place of a withheld number, which many callers share."""
    key = number_key(written)
    return bool(re.fullmatch(r"0*[1-9][0-9]*", key)) and key not in HIDDEN_NUMBERS


def dial_target(written: object) -> str:
    target = plain_number(str(written))
    if not (NUMBER.fullmatch(target) or SIP_ADDRESS.fullmatch(target)):
        raise ConfigError(
            f"{written!r:.80} should be a phone number, or like sip:sales@example.com."
        )
    return target


Digits = Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)]
"""A number that was written without quotes is taken as text."""
PhoneNumber = Annotated[Digits, AfterValidator(plain_number)]
DialTarget = Annotated[Digits, AfterValidator(dial_target)]
