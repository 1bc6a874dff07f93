"""The gateway: agents behind OpenAI's Realtime protocol."""

from .app import create_app

__all__ = ["create_app"]
