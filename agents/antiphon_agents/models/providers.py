"""From `provider:model` to a model."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..environment import variable
from ..errors import ConfigError, suggest
from .anthropic import AnthropicModel
from .base import Model
from .chat import ChatModel
from .dialects import DeepSeekModel, GroqModel
from .local import LocalModel
from .ollama import OllamaModel
from .responses import ResponsesModel

STARTER_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"


@dataclass(frozen=True)
class Provider:
    adapter: Callable[[str, str | None, str], Model]
    base_url: str | None
    key_variable: str
    default_model: str | None = None
    """Only for the hosted ones, which cannot do without a key."""


@dataclass(frozen=True)
class Endpoint:
    """A model as a file describes it. Its key is looked up only when the model is needed."""

    name: str
    base_url: str = ""
    api_key_env: str = ""
    api_key: str = field(default="", repr=False)

    def create(self) -> Model:
        if self.api_key_env and not variable(self.api_key_env):
            raise ConfigError(f"{self.name} needs {self.api_key_env}.")
        return create_model(self.name, self.base_url, self.api_key or variable(self.api_key_env))


ModelChoice = str | Endpoint | Model | None
"""None is the default model."""

PROVIDERS = {
    "openai": Provider(ResponsesModel, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6-luna"),
    "anthropic": Provider(
        AnthropicModel, "https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-haiku-5-5"
    ),
    "groq": Provider(
        GroqModel, "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"
    ),
    "deepseek": Provider(
        DeepSeekModel, "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash"
    ),
    "ollama": Provider(OllamaModel, "http://localhost:11434", "OLLAMA_API_KEY"),
    "compatible": Provider(ChatModel, None, "ANTIPHON_LLM_API_KEY"),
}


def default_model_name(*, may_use_openai: bool = True) -> str:
    """A hosted provider whose key is set, or else the embedded model."""
    for name, provider in PROVIDERS.items():
        if name == "openai" and not may_use_openai:
            continue
        if provider.default_model and variable(provider.key_variable):
            return f"{name}:{provider.default_model}"
    return STARTER_MODEL


def check_model_name(name: str) -> str:
    provider, _, model = name.partition(":")
    known = [*PROVIDERS, "local"]
    if not model or provider not in known:
        raise ConfigError(
            f"The language model {name!r} should be written provider:model. "
            + (suggest(provider, known) if model else f"The providers are {', '.join(known)}.")
        )
    return name


def create_model(name: str, base_url: str | None = None, api_key: str | None = None) -> Model:
    """A model with an address or a key of its own. For any other, its name is enough."""
    prefix = check_model_name(name).partition(":")[0]
    if prefix == "local":
        return LocalModel(name)
    provider = PROVIDERS[prefix]
    url = base_url or variable(f"{prefix.upper()}_BASE_URL") or provider.base_url or ""
    if not url.startswith(("http://", "https://")):
        raise ConfigError(
            f"{name} needs its server's address in --llm-base-url or ANTIPHON_LLM_BASE_URL, "
            "such as http://localhost:8080/v1."
        )
    if prefix == "ollama":
        url = url.rstrip("/").removesuffix("/v1") + "/v1"
    if not (key := api_key or variable(provider.key_variable)) and provider.default_model:
        raise ConfigError(f"{name} needs {provider.key_variable}.")
    return provider.adapter(name, url, key or "none")
