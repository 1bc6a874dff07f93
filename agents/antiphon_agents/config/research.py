"""From YAML to an agent's documents and research."""

from pathlib import Path
from typing import Any

from ..environment import user_path
from ..errors import ConfigError
from ..knowledge.files import is_url
from ..research.angles import Angle
from ..research.research import Research
from ..research.sources.mcp import McpSearch
from ..tools.mcp import McpServer
from .entries import AgentEntry, McpSourceEntry, ResearchEntry
from .python_file import find_object


def knowledge_options(entry: AgentEntry, folder: Path) -> dict[str, Any]:
    """Paths start from `folder`, which holds the file."""
    options: dict[str, Any] = {"documents": [_place(each, folder) for each in entry.documents]}
    if isinstance(entry.research, ResearchEntry):
        options["research"] = _research(entry.research, folder)
    return options


def _research(entry: ResearchEntry, folder: Path) -> Research:
    options: dict[str, Any] = entry.given() | {
        "project": entry.project and _place(entry.project, folder),
        "repositories": [_place(each, folder) for each in entry.repositories],
        "libraries": {name: _place(each, folder) for name, each in entry.libraries.items()},
        "sources": [_source(each, folder) for each in entry.sources],
    }
    if "angles" in options:
        options["angles"] = [Angle(name, **angle.given()) for name, angle in entry.angles.items()]
    return Research(**options)


def _source(entry: str | McpSourceEntry, folder: Path) -> Any:
    if isinstance(entry, McpSourceEntry):
        server = McpServer(
            entry.mcp, cwd=folder.resolve(), **entry.given("mcp", "tool", "argument", "kind")
        )
        return McpSearch(server, entry.tool, argument=entry.argument, kind=entry.kind)
    source = find_object(entry, folder)
    if not (hasattr(source, "kind") and hasattr(source, "search")):
        raise ConfigError(f"{entry} is no source. It needs a `kind` and a `search` method.")
    return source() if isinstance(source, type) else source


def _place(written: str, folder: Path) -> str:
    return written if is_url(written) else str(folder / user_path(written.replace("\\", "/")))
