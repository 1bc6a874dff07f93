"""The commands that run agents in the terminal, with no server."""
