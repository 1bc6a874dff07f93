"""The MCP server, for coding assistants."""
