"""From a symposium to YAML."""

from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from ..agent import Agent
from ..errors import ConfigError
from ..models.providers import Endpoint, ModelChoice
from ..storage.data_dir import data_dir_from_environment, make_data_dir
from ..symposium.members import Member
from ..symposium.symposium import Symposium
from ..symposium.team import Team
from .panels import TEAM


def saved_file(group: str, name: str) -> Path:
    group, name = (quote(part, safe=" ").replace(".", "%2E") for part in (group, name))
    return data_dir_from_environment() / "symposia" / group / f"{name}.yaml"


def save(symposium: Symposium, file: Path | None) -> Path:
    if callable(symposium.search):
        raise ConfigError("A search function cannot be saved. Name it in the file instead.")
    text = yaml.safe_dump(_panel(symposium), sort_keys=False, allow_unicode=True)
    if not file:
        make_data_dir(data_dir_from_environment())
        file = saved_file(symposium.group, symposium.name)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}.") from error
    return file


def _changed(definition: Any) -> dict[str, Any]:
    defaults = {field.name: field.default for field in fields(definition)}
    return {key: value for key, value in vars(definition).items() if value != defaults[key]}


def _panel(panel: Symposium | Team) -> dict[str, Any]:
    keys = _changed(panel)
    keys["members"] = [_member(member) for member in panel.members]
    keys |= {head: _member(keys[head]) for head in ("organizer", "pi") if head in keys}
    return keys | ({"model": _model(panel.model)} if panel.model else {})


def _member(member: Member) -> dict[str, Any]:
    keys, agent = _changed(member), member.agent
    keys["agent"] = agent.name if isinstance(agent, Agent) else agent
    if keys.pop("use_web", False):
        keys["config"] = {"use_web": True}
    if isinstance(agent, Team):
        keys |= {"agent": TEAM, "config": {"config": _panel(agent)}}
    names = {"temperature": "temperature", "max_output_tokens": "max_completion_tokens"}
    tuning = {theirs: keys.pop(ours) for ours, theirs in names.items() if ours in keys}
    if member.model or tuning:
        keys["model"] = _model(member.model) | tuning
    return keys


def _model(choice: ModelChoice) -> dict[str, Any]:
    if choice is None or isinstance(choice, str):
        return {"model": choice} if choice else {}
    if not isinstance(choice, Endpoint) or choice.api_key:
        raise ConfigError(
            f"{choice.name} cannot be saved, since a file holds no keys or model objects. "
            "Give the model by its name, or with `api_key_env`."
        )
    keys = {"model": choice.name, "base_url": choice.base_url, "api_key_env": choice.api_key_env}
    return {key: value for key, value in keys.items() if value}
