"""The operator's settings for phone calls. docs/phone.md leads to each."""

import re
from typing import Annotated, Any, NamedTuple

import pydantic
from pydantic import BeforeValidator, Field, IPvAnyAddress, SecretStr
from pydantic_settings import NoDecode

from antiphon_agents import ConfigError
from antiphon_agents.phone import SIP_ADDRESS, dial_target, plain_number

from ..setting_types import Networks, PortRange


class ListenAddress(NamedTuple):
    host: str | None
    """None is the one that HTTP listens on."""
    port: int


def _endpoint(value: Any) -> Any:
    if not isinstance(value, str | int):
        return value
    host, _, port = str(value).strip().rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise ValueError("write a port, or an address and a port such as 0.0.0.0:5060")
    return ListenAddress(host.strip("[]") or None, int(port))


def _prefixes(value: Any) -> Any:
    entries = value.split(",") if isinstance(value, str) else value
    prefixes = [plain_number(entry) for entry in entries if entry.strip()]
    if not all(re.fullmatch(r"\+?[0-9]+", prefix) for prefix in prefixes):
        raise ValueError("write it like +1555, +4420")
    return prefixes


def _target(value: Any) -> Any:
    try:
        return value and dial_target(value)
    except ConfigError as error:
        raise ValueError(str(error).rstrip(".")) from None


def _web_address(value: Any) -> Any:
    if value and not re.fullmatch(r"https?://[^\s/?#@]+[^\s?#]*", value := value.strip()):
        raise ValueError("write it like https://voice.example.com")
    return value and value.rstrip("/")


def _trunk(value: Any) -> Any:
    if value and not SIP_ADDRESS.fullmatch(value := f"sip:{value.strip().removeprefix('sip:')}"):
        raise ValueError("write it like sip:account@sip.example.com")
    if value and re.search(r"transport=(?!udp|tcp)", value, re.IGNORECASE):
        raise ValueError("its transport can be udp or tcp")
    return value


Listen = Annotated[ListenAddress | None, NoDecode, BeforeValidator(_endpoint)]


class PhoneSettings(pydantic.BaseModel):
    phone_lines: int = Field(20, ge=0)
    fallback_number: Annotated[str | None, BeforeValidator(_target)] = None
    dial_prefixes: Annotated[list[str], NoDecode, BeforeValidator(_prefixes)] = []
    media_timeout_seconds: float = Field(30, gt=0)
    public_url: Annotated[str | None, BeforeValidator(_web_address)] = None
    twilio_api_url: Annotated[str, BeforeValidator(_web_address)] = "https://api.twilio.com"

    audiosocket_listen: Listen = None
    audiosocket_allow: Networks = []

    sip_listen: Listen = None
    sip_allow: Networks = []
    sip_username: str | None = None
    sip_password: SecretStr | None = None
    public_address: IPvAnyAddress | None = None
    rtp_ports: Annotated[PortRange, NoDecode] = (10_000, 10_999)
    sip_trunk: Annotated[str | None, BeforeValidator(_trunk)] = None
    sip_trunk_username: str | None = None
    sip_trunk_password: SecretStr | None = None
    sip_register: bool = False

    def check_listeners(self) -> None:
        if self.audiosocket_listen and not self.audiosocket_allow:
            raise ConfigError("Say who may use AudioSocket: ANTIPHON_AUDIOSOCKET_ALLOW=ADDRESS.")
        if bool(self.sip_username) != bool(self.sip_password):
            raise ConfigError("Set both ANTIPHON_SIP_USERNAME and ANTIPHON_SIP_PASSWORD.")
        if self.sip_listen and not (self.sip_allow or self.sip_password):
            raise ConfigError(
                "Say who may call by SIP: ANTIPHON_SIP_ALLOW=ADDRESS, or ANTIPHON_SIP_USERNAME and "
                "ANTIPHON_SIP_PASSWORD."
            )
        if self.sip_trunk and not self.sip_listen:
            raise ConfigError("A SIP trunk needs ANTIPHON_SIP_LISTEN too.")
        if self.sip_register and not self.sip_trunk:
            raise ConfigError("Say where to register: ANTIPHON_SIP_TRUNK=sip:account@host.")
