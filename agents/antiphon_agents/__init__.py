"""Agents with tools and stored threads, for text or for voice."""

from .agent import Agent, Event, Reply
from .errors import AntiphonError, ConfigError, ModelError, StorageError
from .messages import Message, Text, ToolCall, ToolResult
from .models.base import TextDelta
from .thread import Thread
from .tools import Tool, ToolContext, tool

__all__ = [
    "Agent",
    "AntiphonError",
    "ConfigError",
    "Event",
    "Message",
    "ModelError",
    "Reply",
    "StorageError",
    "Text",
    "TextDelta",
    "Thread",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolResult",
    "tool",
]
