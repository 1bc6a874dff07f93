"""Who may call an agent with no secret from the operator, and how much."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase

from .errors import ConfigError
from .option_types import Count, Positive
from .options import checked

ORIGIN = re.compile(r"(?:(https?)://)?((?:\*\.)?[\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}|\*))?/?")
USUAL_PORTS = {"http": "80", "https": "443"}
LOCAL_HOSTS = ("localhost", "127.0.0.1", "[::1]")


@checked
@dataclass(frozen=True)
class Public:
    """The first three limits are for each visitor, and the last is for the agent as a whole."""

    origins: Iterable[str]
    """The sites whose pages may call, such as `https://*.example.com`."""
    _: KW_ONLY
    calls_per_minute: Count = 10
    calls_at_once: Count = 2
    call_minutes: Positive = 5
    minutes_per_day: Positive = 240

    def __post_init__(self) -> None:
        origins = (each for entry in self.origins for each in entry.replace(",", " ").split())
        object.__setattr__(self, "origins", tuple(map(_as_browsers_send_it, origins)))
        if not self.origins:
            raise ConfigError("A public agent needs `origins`, such as https://example.com.")

    def admits(self, origin: str) -> bool:
        patterns = (each.replace("[", "[[]") for each in self.origins)
        # A browser leaves out the usual port, which `:*` covers too.
        return any(
            fnmatchcase(origin, p) or fnmatchcase(origin, p.removesuffix(":*")) for p in patterns
        )


def _as_browsers_send_it(written: str) -> str:
    if written == "*":
        return written
    problem = ConfigError(f"The origin {written!r} should be like https://example.com: no path.")
    if not (found := ORIGIN.fullmatch(written.lower())):
        raise problem
    scheme, host, port = found.groups()
    scheme = scheme or ("http" if host in LOCAL_HOSTS else "https")
    try:
        origin = f"{scheme}://{host.encode('idna').decode()}"
    except UnicodeError:
        raise problem from None
    return origin if port in (None, USUAL_PORTS[scheme]) else f"{origin}:{port}"
