"""Where the upstream server is."""

from dataclasses import dataclass, field
from typing import Self, cast, get_args

import httpx2

from ..environment import variable
from ..errors import ConfigError
from .hints import HintStyle, hint_style

DEFAULT_URL = "wss://api.openai.com/v1/realtime?model=gpt-realtime-2.1"
DEFAULT_TRANSCRIBER = "gpt-transcribe"
DEFAULT_VOICE = "marin"
OPENAI_VOICES = frozenset(
    "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse".split()
)


@dataclass(frozen=True)
class Upstream:
    url: httpx2.URL
    api_key: str = field(repr=False)
    transcriber: str
    """A model, or on Azure a deployment."""
    hint_style: HintStyle

    @classmethod
    def at(
        cls, address: str | None = None, transcriber: str | None = None, hints: str | None = None
    ) -> Self:
        """What is not given comes from the environment."""
        address = address or variable("ANTIPHON_UPSTREAM_URL") or DEFAULT_URL
        try:
            url = httpx2.URL(address)
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("ws", "wss") or not url.host:
            raise ConfigError(f"--upstream-url must be a whole WebSocket URL, like {DEFAULT_URL}")
        key = variable("OPENAI_API_KEY")
        if not key and is_openais(address):
            raise ConfigError("OpenAI Realtime needs OPENAI_API_KEY.")
        transcriber = transcriber or variable("ANTIPHON_UPSTREAM_TRANSCRIBER")
        transcriber = transcriber or DEFAULT_TRANSCRIBER
        hints = hints or variable("ANTIPHON_UPSTREAM_HINTS") or hint_style(transcriber)
        if hints not in (styles := get_args(HintStyle)):
            raise ConfigError(f"ANTIPHON_UPSTREAM_HINTS must be one of: {', '.join(styles)}.")
        return cls(url, key, transcriber, cast(HintStyle, hints))

    @property
    def headers(self) -> dict[str, str]:
        if self.url.host.endswith(".azure.com"):
            return {"api-key": self.api_key}
        return {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    def sideband_url(self, call_id: str) -> httpx2.URL:
        return self.url.copy_remove_param("model").copy_set_param("call_id", call_id)

    def route(self, name: str) -> httpx2.URL:
        """One of the HTTP routes beside the WebSocket's."""
        scheme, path = self.url.scheme.replace("ws", "http"), f"{self.url.path.rstrip('/')}/{name}"
        return self.url.copy_remove_param("model").copy_with(scheme=scheme, path=path)

    def redact(self, text: object) -> str:
        return str(text).replace(self.api_key, "(the key)") if self.api_key else str(text)


def is_openais(address: str | None) -> bool:
    """If not, OPENAI_API_KEY is another server's key."""
    return not address or address.lower().startswith("wss://api.openai.com/")
