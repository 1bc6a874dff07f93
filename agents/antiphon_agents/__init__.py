"""Agents with tools and stored threads, for text or for voice."""

from .agent import Agent, prompt
from .config.loading import load_agents
from .errors import AntiphonError, ConfigError, InputError, ModelError, StorageError, ToolError
from .events import Event, Failure, Reply, Start
from .knowledge.records import Passage
from .memory.summarizer import Summarizer
from .memory.window import ContextHandler, SlidingWindow
from .messages import Audio, Image, Message, Text, ToolCall, ToolResult
from .models.base import Reasoning, TextDelta
from .models.providers import create_model
from .public import Public
from .research.angles import Angle
from .research.research import Research
from .research.sources.mcp import McpSearch
from .symposium.members import Member
from .symposium.records import SymposiumResult
from .symposium.symposium import Symposium
from .symposium.team import Team
from .tasks.performing import Task
from .tasks.worker import take_tasks
from .thread import Thread
from .tools.function import Tool, ToolContext, tool
from .tools.mcp import McpServer
from .transcription import transcribe
from .workflows.records import Step, StepResult, WorkflowError, WorkflowEvent
from .workflows.workflow import Workflow

__all__ = [
    "Agent",
    "Angle",
    "AntiphonError",
    "Audio",
    "ConfigError",
    "ContextHandler",
    "Event",
    "Failure",
    "Image",
    "InputError",
    "McpSearch",
    "McpServer",
    "Member",
    "Message",
    "ModelError",
    "Passage",
    "Public",
    "Reasoning",
    "Reply",
    "Research",
    "SlidingWindow",
    "Start",
    "Step",
    "StepResult",
    "StorageError",
    "Summarizer",
    "Symposium",
    "SymposiumResult",
    "Task",
    "Team",
    "Text",
    "TextDelta",
    "Thread",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Workflow",
    "WorkflowError",
    "WorkflowEvent",
    "create_model",
    "load_agents",
    "prompt",
    "take_tasks",
    "tool",
    "transcribe",
]
