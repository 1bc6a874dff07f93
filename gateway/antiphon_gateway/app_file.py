"""Reading the agents in `antiphon serve APP`."""

from pathlib import Path

from antiphon_agents import Agent, ConfigError
from antiphon_agents.agent_file import agents_from_yaml, import_file


def load_agents(file: Path) -> list[Agent]:
    if not file.is_file():
        raise ConfigError(f"There is no file {file}.")
    if file.suffix.lower() in (".yaml", ".yml"):
        return agents_from_yaml(file)
    if file.suffix.lower() != ".py":
        raise ConfigError(f"{file} should be a Python file or an antiphon.yaml.")
    agents = [value for value in vars(import_file(file)).values() if isinstance(value, Agent)]
    if not agents:
        raise ConfigError(f'{file} defines no agent. Add a line like: agent = Agent("support")')
    return list(dict.fromkeys(agents))
