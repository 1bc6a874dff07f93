"""From YAML to a symposium or a team."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..agent import Agent
from ..environment import user_path
from ..errors import ConfigError, suggest
from ..models.providers import Endpoint, ModelChoice, check_model_name
from ..symposium.members import CHAT, EXECUTION, Member
from ..symposium.symposium import Symposium
from ..symposium.team import Team
from .panel_entries import (
    KeyEntry,
    MemberEntry,
    ModelEntry,
    PanelKeys,
    ProviderEntry,
    SymposiumEntry,
    TeamEntry,
)
from .python_file import find_object
from .yaml_file import blaming, read_yaml

TEAM = "AgentTeamEnvironment"
URSA_ONLY = ("inference_providers", "workspace", "defaults")

Providers = Mapping[str, ProviderEntry]


class PanelReader:
    def __init__(self, file: Path, agents: Iterable[Agent], outer: tuple[Path, ...] = ()) -> None:
        """`outer` are the files that led to this one."""
        if not file.is_file():
            raise ConfigError(f"There is no file {file}.")
        if file.resolve() in outer:
            raise ConfigError(f"{file} includes itself.")
        self._file, self._outer = file, (*outer, file.resolve())
        self._agents = {agent.name: agent for agent in agents}

    def read_symposium(self) -> Symposium:
        return self.symposium(read_yaml(self._file, SymposiumEntry), "")

    def read_team(self) -> Team:
        return self._team(read_yaml(self._file, TeamEntry), "", {})

    def symposium(self, entry: SymposiumEntry | str, path: str) -> Symposium:
        """`path` is what the entry's keys begin with in an error."""
        if isinstance(entry, str):
            return self._beside(entry).read_symposium()
        with blaming(self._file, path.rstrip(".") or "the top level"):
            options = self._options(entry, path, {}, "organizer")
            if ".py:" in entry.search:
                options["search"] = find_object(entry.search, self._file.parent)
            elif entry.search and not entry.search.startswith(("http://", "https://")):
                raise ConfigError("`search` is a SearXNG server's URL, or like search.py:function.")
            return Symposium(**options)

    def _team(self, entry: TeamEntry | str, path: str, providers: Providers) -> Team:
        if isinstance(entry, str):
            return self._beside(entry).read_team()
        with blaming(self._file, path.rstrip(".") or "the top level"):
            options = self._options(entry, path, providers, "pi")
            return Team(**{key: value for key, value in options.items() if key != "group"})

    def _options(self, entry: PanelKeys, path: str, outer: Providers, head: str) -> dict[str, Any]:
        providers, options = {**outer, **entry.inference_providers}, entry.given(*URSA_ONLY)
        options["members"] = [
            self._member(member, f"{path}members.{index}", providers)
            for index, member in enumerate(entry.members)
        ]
        if head in options:
            options[head] = self._member(options[head], path + head, providers)
        if entry.model:
            with blaming(self._file, f"{path}model"):
                options["model"] = _model(entry.model, providers)
        return options

    def _member(self, entry: MemberEntry, key: str, providers: Providers) -> Member:
        options = entry.given("config", "model")
        options["use_web"] = entry.config.use_web
        if model := entry.model:
            with blaming(self._file, f"{key}.model"):
                options["model"] = _model(model, providers)
            options["temperature"] = model.temperature
            options["max_output_tokens"] = model.max_completion_tokens or model.max_tokens
        with blaming(self._file, f"{key}.agent"):
            options["agent"] = self._agent(entry, key, providers)
        with blaming(self._file, key):
            return Member(**options)

    def _agent(self, entry: MemberEntry, key: str, providers: Providers) -> str | Agent | Team:
        kind = entry.agent.rpartition(".")[2]  # URSA also takes a class's whole path
        if entry.agent in self._agents:
            return self._agents[entry.agent]
        if (kind == TEAM) != bool(team := entry.config.config):
            raise ConfigError(f"A team has `agent: {TEAM}`, and its keys under `config: config:`.")
        if team:
            return self._team(team, f"{key}.config.config.", providers)
        if kind not in (CHAT, EXECUTION):
            fix = suggest(kind, [CHAT, EXECUTION, TEAM, *self._agents])
            raise ConfigError(f"There is no agent {entry.agent!r}. {fix}")
        return kind

    def _beside(self, name: str) -> "PanelReader":
        file = self._file.parent / user_path(name.replace("\\", "/"))
        return PanelReader(file, self._agents.values(), self._outer)


def _model(entry: ModelEntry, providers: Providers) -> ModelChoice:
    if shared := entry.inference_provider:
        if shared not in providers:
            raise ConfigError(f"There is no provider {shared!r}. {suggest(shared, providers)}")
        entry = entry.model_copy(update=providers[shared].given() | entry.given())
    if not entry.model:
        if entry.given().keys() & ProviderEntry.model_fields.keys():
            raise ConfigError("Name the model too, like `model: ollama:qwen3`.")
        return None
    provider = entry.model_provider or (
        entry.model.split(":")[0] if ":" in entry.model else "openai"
    )
    name = entry.model.removeprefix(f"{provider}:")
    key = entry.api_key
    variable, key = (key.env, "") if isinstance(key, KeyEntry) else (entry.api_key_env, key)
    if provider == "openai" and urlsplit(entry.base_url).hostname not in (None, "api.openai.com"):
        provider = "compatible"  # few other servers have the Responses API
    endpoint = Endpoint(check_model_name(f"{provider}:{name}"), entry.base_url, variable, key)
    return endpoint if entry.base_url or variable or key else endpoint.name
