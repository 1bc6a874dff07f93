"""The tools of an MCP server."""

import asyncio
import logging
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx2

from ..errors import ConfigError, ToolError, first_line
from ..messages import Image
from ..options import checked
from .function import FAILED, Tool, tool_name

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 15


@checked
class McpServer:
    """A URL, or a command that speaks MCP on its standard streams. It connects on first use."""

    def __init__(
        self,
        server: str | Sequence[str],
        *,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        only: Collection[str] | None = None,
        confirm: Collection[str] = (),
        timeout: float = 30,
    ) -> None:
        self._url = server if isinstance(server, str) and re.match("https?://", server) else None
        self._command = shlex.split(server) if isinstance(server, str) else list(server)
        if not self._command:
            raise ConfigError("An MCP server needs a URL or a command.")
        if cwd and not Path(cwd).is_dir():
            raise ConfigError(f"The MCP server's folder {cwd} does not exist.")
        self.name = httpx2.URL(self._url).host if self._url else self._command[0]
        self.tools: list[Tool] = []
        self._headers, self._env, self._cwd = headers, dict(env or {}), cwd
        self._only, self._confirm, self._timeout = only, confirm, timeout
        self._client: Any = None
        self._holder: asyncio.Task[None] | None = None
        self._is_down = False

    async def connect(self) -> None:
        """A server that was down last time is tried in the background, so no reply waits twice."""
        if not self._holder or self._holder.done():
            self._tried, self._broken = asyncio.Event(), asyncio.Event()
            self._holder = asyncio.create_task(self._hold())
        if not self._is_down:
            await self._tried.wait()

    async def close(self) -> None:
        if self._holder:
            self._holder.cancel()
            await asyncio.wait([self._holder])

    async def texts(self, name: str, arguments: dict[str, Any]) -> list[str]:
        """A tool's result, block by block."""
        return _texts_of(await self._call(name, arguments))

    async def _hold(self) -> None:
        """The SDK's connection has to be opened and closed by one task."""
        try:
            await asyncio.to_thread(import_module, "mcp")
            async with asyncio.timeout(CONNECT_SECONDS) as deadline, AsyncExitStack() as stack:
                self._client = await self._open(stack)
                self.tools, self._is_down = await self._list_tools(), False
                deadline.reschedule(None)
                self._tried.set()
                await self._broken.wait()
        except Exception as error:
            self._is_down = True
            logger.warning("The MCP server %s is unavailable: %s", self.name, first_line(error))
        finally:
            self._client = None
            self._tried.set()

    async def _open(self, stack: AsyncExitStack) -> Any:
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        server: Any
        if self._url:
            http = await asyncio.to_thread(httpx2.AsyncClient, headers=self._headers, timeout=None)
            await stack.enter_async_context(http)
            server = streamable_http_client(self._url, http_client=http)
        else:
            command, *args = self._command
            server = StdioServerParameters(command=command, args=args, env=self._env, cwd=self._cwd)
        return await stack.enter_async_context(Client(server))

    async def _list_tools(self) -> list[Tool]:
        page = await self._client.list_tools()
        offered = list(page.tools)
        while page.next_cursor:
            page = await self._client.list_tools(cursor=page.next_cursor)
            offered += page.tools
        if unknown := {*(self._only or ()), *self._confirm} - {each.name for each in offered}:
            raise ConfigError(f"it has no tool named {', '.join(sorted(unknown))}")
        return [
            self._wrap(each) for each in offered if self._only is None or each.name in self._only
        ]

    def _wrap(self, offered: Any) -> Tool:
        async def call(arguments: dict[str, Any]) -> Any:
            return _read_result(await self._call(offered.name, arguments))

        return Tool(
            call,
            name=tool_name(offered.name),
            description=offered.description,
            parameters=offered.input_schema,
            side_effects=not (offered.annotations and offered.annotations.read_only_hint),
            confirm=offered.name in self._confirm,
            timeout=self._timeout,
        )

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        await self.connect()
        await self._tried.wait()
        if not self._client:
            raise ToolError("The MCP server is unavailable.")
        try:
            return await self._client.call_tool(name, arguments)
        except Exception as error:
            logger.warning("The MCP server %s failed at %s: %s", self.name, name, first_line(error))
            if not await self._is_alive():
                self._broken.set()
                await asyncio.wait(filter(None, [self._holder]))
            raise ToolError("The MCP server failed.") from error

    async def _is_alive(self) -> bool:
        with suppress(Exception):
            await self._client.list_tools(cache_mode="bypass")
            return True
        return False


def _texts_of(result: Any) -> list[str]:
    blocks = [getattr(block, "resource", block) for block in result.content]
    texts = [block.text for block in blocks if hasattr(block, "text")]
    if result.is_error:
        raise ToolError("\n".join(texts) or FAILED)
    return texts


def _read_result(result: Any) -> Any:
    text = "\n".join(_texts_of(result))
    images = [b for b in result.content if b.type == "image"]
    if images:
        return [text, *(Image(f"data:{image.mime_type};base64,{image.data}") for image in images)]
    return text or result.structured_content
