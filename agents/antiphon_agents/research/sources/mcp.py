"""An MCP server's search tool."""

import asyncio
import re
from typing import get_args

from ...errors import ToolError
from ...knowledge.records import Passage
from ...tools.function import tool_name
from ...tools.mcp import McpServer
from ..angles import Kind, check_choice

MOST_PASSAGES, LONGEST_PASSAGE = 6, 2000


class McpSearch:
    def __init__(
        self, server: McpServer, tool: str, *, argument: str | None = None, kind: Kind = "documents"
    ) -> None:
        """`argument` takes the query. By default it is the tool's first that is required."""
        check_choice("kind of source", kind, get_args(Kind))
        self.server, self.kind, self._tool, self._argument = server, kind, tool, argument

    async def search(self, query: str) -> list[Passage]:
        await self.server.connect()
        if not (
            tool := next((t for t in self.server.tools if t.name == tool_name(self._tool)), None)
        ):
            raise ToolError(f"The MCP server {self.server.name} is not offering {self._tool}.")
        schema = tool.spec.parameters
        argument = self._argument or next(
            iter([*schema.get("required", ()), *schema["properties"], "query"])
        )
        try:
            async with asyncio.timeout(tool.timeout):
                blocks = await self.server.texts(self._tool, {argument: query})
        except TimeoutError:
            raise ToolError(f"{self._tool} gave no answer in {tool.timeout:g} s.") from None
        pieces = [
            b[at : at + LONGEST_PASSAGE] for b in blocks for at in range(0, len(b), LONGEST_PASSAGE)
        ]
        return [self._as_passage(text) for text in pieces if text.strip()][:MOST_PASSAGES]

    async def close(self) -> None:
        await self.server.close()

    def _as_passage(self, text: str) -> Passage:
        url = re.search(r"https?://([^\s/\"'<>)]+)[^\s\"'<>)]*", text)
        return Passage(url[1], text, location=url[0]) if url else Passage(self._tool, text)
