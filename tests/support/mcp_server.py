"""An MCP server. As a program, it serves its standard streams."""

import os

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def create_server():
    server = MCPServer("stock")

    @server.tool()
    def stock(item: str) -> str:
        """Count what is in stock."""
        if item == "unicorn":
            raise ToolError("We sell no unicorns.")
        if item == "crash":
            os._exit(1)
        return f"3 of {item} in {os.environ.get('SHOP', 'the shop')}"

    @server.tool()
    def order(item: str) -> str:
        return f"Ordered {item}."

    return server


if __name__ == "__main__":
    create_server().run()
