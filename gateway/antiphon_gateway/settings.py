"""The operator's settings. docs/configuration.md describes each."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field, HttpUrl, IPvAnyAddress, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from antiphon_agents import ConfigError
from antiphon_agents.environment import user_path
from antiphon_agents.realtime.hints import HintStyle
from antiphon_agents.storage.data_dir import DEFAULT_DATA_DIR
from antiphon_pipeline.speech.base import TIMEOUT_SECONDS
from antiphon_pipeline.speech.loading import DEFAULT_TTS, Vad

from .env_file import load_env_file
from .limits import Limits
from .phone.settings import PhoneSettings
from .setting_types import Networks, PortRange, lower_case, signing_key, words

OTHER_VARIABLES = [
    *(
        f"ANTIPHON_{name}"
        for name in "CACHE_DIR THREADS SEARCH_URL GITHUB_TOKEN GITHUB_URL".split()
    ),
    *(f"ANTIPHON_{job}_API_KEY" for job in ("LLM", "STT", "TTS")),
    *(f"ANTIPHON_{folder}_DIR" for folder in ("SPEECH", "RELEASED")),
]
"""Those that are read where they are needed."""
HOST_AND_PORT = r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?"
ICE_SERVER = re.compile(rf"stun:{HOST_AND_PORT}|turns?:{HOST_AND_PORT}(\?transport=(udp|tcp))?")


class Settings(BaseSettings, Limits, PhoneSettings):
    model_config = SettingsConfigDict(
        env_prefix="ANTIPHON_", env_ignore_empty=True, str_strip_whitespace=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    data_dir: Path = DEFAULT_DATA_DIR
    database_url: str | None = None
    engine: Literal["cascade", "bridge"] = "cascade"
    upstream_url: str | None = None
    upstream_transcriber: str | None = None
    upstream_hints: HintStyle | None = None
    cascade_fallback: bool = False
    llm: str | None = None
    llm_base_url: str | None = None
    stt: str | None = None
    tts: str = DEFAULT_TTS
    stt_base_url: str | None = None
    tts_base_url: str | None = None
    stt_hints: HintStyle | None = None
    speech_timeout_seconds: float = Field(TIMEOUT_SECONDS, gt=0, le=600)
    voices: Annotated[dict[str, str], NoDecode] = {}
    vad: Vad = "silero"
    turn_model: str | None = None
    speculate: bool = True
    consultations: int = Field(4, ge=1)
    consultations_per_caller: int = Field(1, ge=1)
    webrtc_addresses: Annotated[list[IPvAnyAddress], NoDecode, BeforeValidator(words)] = []
    webrtc_ports: Annotated[PortRange | None, NoDecode] = None
    ice_servers: Annotated[list[str], NoDecode, BeforeValidator(words)] = []
    turn_secret: SecretStr | None = None
    trusted_proxies: Networks = []
    takeover_seconds: float = Field(30, ge=1, le=3600)
    drain_seconds: float = Field(60, ge=0, le=86_400)
    run_consultations: bool = True
    retention_days: float | None = Field(None, gt=0, le=36_500)
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lower_case)
    ] = "info"
    log_format: Annotated[Literal["text", "json"], BeforeValidator(lower_case)] = "text"
    log_transcripts: bool = False
    webhook_url: HttpUrl | None = None
    webhook_secret: SecretStr | None = None

    @pydantic.field_validator("webhook_secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None, info: pydantic.ValidationInfo) -> Any:
        if secret or info.data.get("webhook_url"):
            signing_key(secret.get_secret_value() if secret else "")
        return secret

    @pydantic.field_validator("ice_servers")
    @classmethod
    def _check_ice_servers(cls, urls: list[str]) -> list[str]:
        if not all(ICE_SERVER.fullmatch(url) for url in urls):
            raise ValueError("write it like stun:example.com, turn:example.com:3478?transport=tcp")
        return urls

    @pydantic.field_validator("voices", mode="before")
    @classmethod
    def _split_pairs(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        pairs = [[*map(str.strip, pair.split("="))] for pair in value.split(",") if pair.strip()]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise ValueError("write it like alloy=piper:en_US-amy-medium, echo=piper:…")
        return dict(pairs)

    @pydantic.field_validator("data_dir")
    @classmethod
    def _expand_home(cls, value: Path) -> Path:
        return user_path(value)


def load_settings(**given: Any) -> Settings:
    """What is given outranks the environment, which outranks `.env` in the working folder."""
    load_env_file()
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = name if given.get(name) is not None else f"ANTIPHON_{name.upper()}"
        problem = first["msg"].removeprefix("Value error, ")
        raise ConfigError(f"The setting {source} is invalid: {problem}.") from None
