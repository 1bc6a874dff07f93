"""An agent's tools, from all of their sources."""

import asyncio
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import ConfigError, suggest
from .function import Tool
from .mcp import McpServer


class Toolbox(Mapping[str, Tool]):
    def __init__(self, sources: Iterable[Any] = ()) -> None:
        self._own: dict[str, Tool] = {}
        self.servers: list[McpServer] = []
        for source in sources:
            self.add(source)

    def add(self, source: Any) -> None:
        if isinstance(source, McpServer):
            self.servers.append(source)
            return
        for made in _tools_of(source):
            if self._own.setdefault(made.name, made) is not made:
                raise ConfigError(f"There are two tools named {made.name}. Rename one.")

    def remove(self, name: str) -> None:
        if not self._own.pop(name, None):
            raise ConfigError(f"There is no tool {name!r} to remove. {suggest(name, self._own)}")

    @property
    def may_act(self) -> bool:
        """Whether any of its tools could have side effects."""
        return bool(self.servers) or any(tool.side_effects for tool in self.values())

    async def connect(self) -> None:
        if self.servers:
            await asyncio.gather(*(server.connect() for server in self.servers))

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers))

    def __getitem__(self, name: str) -> Tool:
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    @property
    def _all(self) -> dict[str, Tool]:
        """Our own names win over a server's."""
        return {t.name: t for server in self.servers for t in server.tools} | self._own


def marked_methods(owner: object) -> list[Tool]:
    members = inspect.getmembers_static(type(owner))
    return [getattr(owner, name) for name, member in members if isinstance(member, Tool)]


def _tools_of(source: Any) -> list[Tool]:
    if isinstance(source, Tool):
        return [source]
    if inspect.isroutine(source):
        return [Tool(source)]
    if inspect.isclass(source):
        return _tools_of(source())
    if hasattr(source, "as_tool"):
        return [source.as_tool()]
    methods = inspect.getmembers_static(type(source), inspect.isfunction)
    public = (Tool(getattr(source, name)) for name, _ in methods if not name.startswith("_"))
    if not (tools := marked_methods(source) or list(public)):
        raise ConfigError(f"{source!r} is no tool. Give a function, or an object with methods.")
    return tools
