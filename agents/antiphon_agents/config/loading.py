"""From a Python or YAML file to its agents."""

from pathlib import Path
from typing import Any

from ..agent import Agent
from ..environment import user_path
from ..errors import ConfigError, suggest
from ..memory.summarizer import Summarizer
from ..memory.window import SlidingWindow
from ..public import Public
from ..tools.handoff import reachable
from ..tools.mcp import McpServer
from ..tools.webhook import webhook
from ..workflows.records import Step
from ..workflows.workflow import Workflow
from .entries import AppEntry, McpEntry, MemoryEntry, SharedKeys, ToolEntry, WebhookEntry
from .panels import PanelReader
from .python_file import find_object, import_file
from .research import knowledge_options
from .yaml_file import blaming, read_yaml


def load_agents(file: str | Path) -> dict[str, Agent]:
    """The agents in an antiphon.yaml or a Python file, by name. The first is the default."""
    file = user_path(file)
    if not file.is_file():
        raise ConfigError(f"There is no file {file}.")
    if file.suffix.lower() in (".yaml", ".yml"):
        return _YamlApp(file).agents
    if file.suffix.lower() != ".py":
        raise ConfigError(f"{file} should be a Python file or an antiphon.yaml.")
    found = [*dict.fromkeys(v for v in vars(import_file(file)).values() if isinstance(v, Agent))]
    if not found:
        raise ConfigError(f'{file} defines no agent. Add a line like: agent = Agent("support")')
    # Python has to define a specialist above the agent that hands off to it.
    found = sorted(found, key=lambda agent: sum(agent in reachable(other) for other in found))
    if len(agents := {agent.name: agent for agent in found}) < len(found):
        raise ConfigError(f"{file}: give each agent a name of its own.")
    return agents


class _YamlApp:
    def __init__(self, file: Path) -> None:
        self._file, app = file, read_yaml(file, AppEntry)
        self._workflows: dict[str, Workflow] = {}
        self.agents: dict[str, Agent] = {}
        for name, flow in app.workflows.items():
            with blaming(file, key := f"workflows.{name}"):
                steps = [Step(**step.given()) for step in flow.steps]
                self._workflows[name] = Workflow(name, steps, **self._options(flow, key))
        for name, entry in app.agents.items():
            with blaming(file, key := f"agents.{name}"):
                options = self._options(entry, key) | knowledge_options(entry, file.parent)
                options["public"] = entry.public and Public(**entry.public.given())
                self.agents[name] = Agent(name, **options)
        for name, entry in app.agents.items():
            with blaming(file, f"agents.{name}.handoffs"):
                for target in entry.handoffs:
                    self.agents[name].add_tool(_named(target, self.agents, "agent"))
            if entry.symposium:
                with blaming(file, key := f"agents.{name}.symposium"):
                    reader = PanelReader(file, self.agents.values())
                    self.agents[name].use_symposium(reader.symposium(entry.symposium, f"{key}."))

    def _options(self, entry: SharedKeys, key: str) -> dict[str, Any]:
        options: dict[str, Any] = entry.given("steps", "handoffs", "symposium") | {"tools": []}
        for index, tool in enumerate(entry.tools):
            with blaming(self._file, f"{key}.tools.{index}"):
                options["tools"].append(self._tool(tool))
        if entry.memory:
            with blaming(self._file, f"{key}.memory"):
                options["memory"] = self._memory(entry.memory)
        return options

    def _tool(self, entry: ToolEntry) -> Any:
        match entry:
            case str():
                return find_object(entry, self._file.parent)
            case WebhookEntry():
                return webhook(entry.webhook, **entry.given("webhook"))
            case McpEntry():
                return McpServer(entry.mcp, cwd=self._file.resolve().parent, **entry.given("mcp"))
        return _named(entry.workflow, self._workflows, "workflow")

    def _memory(self, entry: MemoryEntry) -> SlidingWindow:
        options = entry.given("summarize")
        if entry.formatter:
            options["formatter"] = find_object(entry.formatter, self._file.parent)
        if entry.summarize:
            return Summarizer(**options)
        if idle := sorted(options.keys() - {"token_budget", "preserve"}):
            raise ConfigError(f"{idle[0]} is for summaries. Add `summarize: true`.")
        return SlidingWindow(**options)


def _named(name: str, known: dict[str, Any], kind: str) -> Any:
    if name not in known:
        raise ConfigError(f"There is no {kind} {name!r}. {suggest(name, known)}")
    return known[name]
