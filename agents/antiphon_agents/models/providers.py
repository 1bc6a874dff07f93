"""From `provider:model` to a model."""

import os
from collections.abc import Callable

from ..errors import ConfigError
from .base import Model

STARTER_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL_BY_KEY = {"OPENAI_API_KEY": "openai:gpt-6-luna"}


def default_model_name() -> str:
    """A provider whose key is set, or else the embedded model."""
    return next((name for key, name in MODEL_BY_KEY.items() if _key(key)), STARTER_MODEL)


def create_model(name: str, base_url: str | None = None) -> Model:
    provider, _, model = name.partition(":")
    if provider not in PROVIDERS or not model:
        raise ConfigError(
            f"The language model {name!r} should be written provider:model, "
            f"where provider is one of {', '.join(PROVIDERS)}."
        )
    return PROVIDERS[provider](name, base_url)


# Each provider imports its SDK only when it is used.
def _openai(name: str, _: str | None) -> Model:
    from .responses import ResponsesModel

    if not (key := _key("OPENAI_API_KEY")):
        raise ConfigError(f"{name} needs OPENAI_API_KEY.")
    return ResponsesModel(name, None, key)


def _compatible(name: str, base_url: str | None) -> Model:
    from .chat import ChatModel

    if not base_url or not base_url.startswith(("http://", "https://")):
        raise ConfigError(
            f"{name} needs its server's address in --llm-base-url or ANTIPHON_LLM_BASE_URL, "
            "such as http://localhost:11434/v1."
        )
    return ChatModel(name, base_url, _key("ANTIPHON_LLM_API_KEY") or "none")


def _local(name: str, _: str | None) -> Model:
    from .local import LocalModel

    return LocalModel(name)


def _key(variable: str) -> str:
    return os.environ.get(variable, "").strip()


PROVIDERS: dict[str, Callable[[str, str | None], Model]] = {
    "openai": _openai,
    "compatible": _compatible,
    "local": _local,
}
