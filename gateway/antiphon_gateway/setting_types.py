"""Settings that need reading: lists, networks, ranges and keys."""

import base64
import re
from contextlib import suppress
from ipaddress import ip_network
from typing import Annotated, Any

from pydantic import BeforeValidator, IPvAnyNetwork
from pydantic_settings import NoDecode


def words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _networks(value: Any) -> Any:
    return [ip_network(entry, strict=False) for entry in words(value)]


def _port_range(value: Any) -> Any:
    ports = [*map(int, re.findall(r"\d+", value))] if isinstance(value, str) else value
    if not (len(ports) == 2 and 0 < ports[0] + ports[0] % 2 < ports[1] < 2**16):
        raise ValueError("write it like 10000-10999, with two ports for each call")
    return ports


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def signing_key(secret: str) -> bytes:
    with suppress(ValueError):
        if len(key := base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)) >= 24:
            return key
    raise ValueError("make one with: echo whsec_$(openssl rand -base64 32)")


Networks = Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_networks)]
PortRange = Annotated[tuple[int, int], BeforeValidator(_port_range)]
