"""The keys of a symposium's file: URSA's, and our limits."""

import logging
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag

from ..option_types import Count
from .yaml_file import Data, Expanded, Seconds, Temperature, YamlEntry

logger = logging.getLogger(__name__)

Text = Annotated[Expanded, Tag("<text>")]
MAPPING = Tag("<mapping>")
TEXT_OR_MAPPING = Discriminator(lambda given: "<text>" if isinstance(given, str) else "<mapping>")


class OpenEntry(YamlEntry):
    """URSA hands any key here on to classes of its own, so an unknown one only gets a warning."""

    @classmethod
    def on_unknown_key(cls, key: Any, fix: str) -> None:
        logger.warning("The symposium's key %r has no effect. %s", key, fix)


class KeyEntry(YamlEntry):
    env: str


class ProviderEntry(OpenEntry):
    model_provider: Expanded = ""
    base_url: Expanded = ""
    api_key_env: Expanded = ""
    api_key: Annotated[Text | Annotated[KeyEntry, MAPPING], TEXT_OR_MAPPING] = ""


class ModelEntry(ProviderEntry):
    model: Expanded = ""
    inference_provider: str = ""
    temperature: Temperature | None = None
    max_completion_tokens: Count | None = None
    max_tokens: Count | None = None


ModelBlock = Annotated[
    ModelEntry, BeforeValidator(lambda given: {"model": given} if isinstance(given, str) else given)
]


class ConfigEntry(OpenEntry):
    use_web: bool = False
    config: "TeamOrFile | None" = None


class MemberEntry(YamlEntry):
    name: str
    role: str = ""
    agent: str = "ExecutionAgent"
    model: ModelBlock | None = None
    config: ConfigEntry = Field(default_factory=lambda: ConfigEntry())
    prompt: str = ""
    reviewer: bool = True


class PanelKeys(YamlEntry):
    name: str
    members: list[MemberEntry] = Field(min_length=1)
    group: str = "default"
    description: str = ""
    model: ModelBlock | None = None
    inference_providers: dict[str, ProviderEntry] = {}
    workspace: str = ""
    defaults: Data = {}


class TeamEntry(PanelKeys):
    pi: MemberEntry | None = None


class SymposiumEntry(PanelKeys):
    organizer: MemberEntry | None = None
    revision_rounds: int = 1
    deadline: Seconds = 1
    quorum: Count = 1
    grace: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    token_budget: Count = 1
    early_finish: bool = False
    max_words: Count = 1
    search: Expanded = ""
    allow_private_urls: bool = False


TeamOrFile = Annotated[Text | Annotated[TeamEntry, MAPPING], TEXT_OR_MAPPING]
SymposiumOrFile = Annotated[Text | Annotated[SymposiumEntry, MAPPING], TEXT_OR_MAPPING]
