"""The keys of antiphon.yaml. The defaults here only make a key optional: the classes' own apply."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from ..errors import ConfigError
from ..models.providers import check_model_name
from ..option_types import Count
from ..research.angles import Kind
from .panel_entries import MAPPING, TEXT_OR_MAPPING, SymposiumOrFile, Text
from .yaml_file import Data, Expanded, Seconds, Temperature, YamlEntry


def _model_name(name: str) -> str:
    try:
        return check_model_name(name)
    except ConfigError as error:
        raise ValueError(error) from None


ModelName = Annotated[Expanded, AfterValidator(_model_name)]
ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Names = Annotated[list[str], ONE_OR_MORE]
Places = Annotated[list[Expanded], ONE_OR_MORE]


class WebhookEntry(YamlEntry):
    webhook: Expanded
    name: str
    description: str = ""
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda v: str(v).upper())
    ] = "POST"
    headers: dict[str, Expanded] = {}
    parameters: Data = {}
    side_effects: bool = False
    confirm: Annotated[bool | str, Field(union_mode="left_to_right")] = False
    holding_phrase: str = ""
    timeout: Seconds = 30


class McpEntry(YamlEntry):
    mcp: Expanded | list[Expanded]
    headers: dict[str, Expanded] = {}
    env: dict[str, Expanded] = {}
    only: Names = []
    confirm: Names = []
    timeout: Seconds = 30


class WorkflowUse(YamlEntry):
    workflow: str


def _kind_of_tool(given: Any) -> str | None:
    keys = ["python"] if isinstance(given, str) else given if isinstance(given, dict) else []
    return next(
        (f"<{key}>" for key in keys if key in ("python", "webhook", "mcp", "workflow")), None
    )


ToolEntry = Annotated[
    Annotated[str, Tag("<python>")]
    | Annotated[WebhookEntry, Tag("<webhook>")]
    | Annotated[McpEntry, Tag("<mcp>")]
    | Annotated[WorkflowUse, Tag("<workflow>")],
    Discriminator(
        _kind_of_tool,
        custom_error_type="tool",
        custom_error_message="Write tools.py:function, or a `webhook`, `mcp` or `workflow` key",
    ),
]


class MemoryEntry(YamlEntry):
    summarize: bool = False
    token_budget: Count = 1
    preserve: Names = []
    compression_threshold: float = 1
    recent_window: Count = 1
    summary_tokens: Count = 1
    formatter: str = ""
    auto_compress: bool = True
    checkpoint_interval: Count = 1


class McpSourceEntry(YamlEntry):
    mcp: Expanded | list[Expanded]
    tool: str
    argument: str = ""
    kind: Kind = "documents"
    headers: dict[str, Expanded] = {}
    env: dict[str, Expanded] = {}
    timeout: Seconds = 30


class AngleEntry(YamlEntry):
    focus: str
    sources: Names = []
    depth: str = ""
    secondary: bool = False


class ResearchEntry(YamlEntry):
    project: Expanded = ""
    repositories: Places = []
    sources: list[Annotated[Text | Annotated[McpSourceEntry, MAPPING], TEXT_OR_MAPPING]] = []
    libraries: dict[str, Expanded] = {}
    angles: dict[str, AngleEntry] = {}
    depth: str = ""
    model: ModelName = ""
    secondary_model: ModelName = ""
    deadline: Seconds = 1
    token_budget: Count = 1


class PublicEntry(YamlEntry):
    origins: Places
    calls_per_minute: Count = 1
    calls_at_once: Count = 1
    call_minutes: Seconds = 1
    minutes_per_day: Seconds = 1


def _public(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if given.lower() in ("false", "no", "off"):
        return None
    raise ValueError("Say which sites may call it: `origins: [https://example.com]` under it")


class SharedKeys(YamlEntry):
    description: str = ""
    tools: list[ToolEntry] = []
    model: ModelName = ""
    models: dict[str, ModelName] = {}
    fallback_model: ModelName = ""
    memory: MemoryEntry | None = None


class AgentEntry(SharedKeys):
    instructions: str = ""
    personality: str = ""
    handoffs: Names = []
    capabilities: Names = []
    output: Data = {}
    output_attempts: Count = 1
    symposium: SymposiumOrFile = ""
    documents: Places = []
    research: Annotated[
        Annotated[bool, Tag("<text>")] | Annotated[ResearchEntry, MAPPING], TEXT_OR_MAPPING
    ] = False
    learn: bool = True
    approve_knowledge: bool = False
    knowledge_days: Seconds = 1
    model_timeout: Seconds = 1
    temperature: Temperature = 1
    max_output_tokens: Count = 1
    reasoning: bool = False
    language: str = ""
    adapt_to_mood: bool = False
    allow_private_urls: bool = False
    greeting: str = ""
    idle_prompt: str = ""
    idle_seconds: Seconds = 1
    holding_phrase: str = ""
    apology: str = ""
    repeat_phrase: str = ""
    panel_phrases: dict[str, str] = {}
    voice: str = ""
    voices: Names = []
    vocabulary: Names = []
    pronunciations: dict[str, str] = {}
    client_layer: bool = True
    engine: str = ""
    allow_direct: bool = False
    public: Annotated[PublicEntry | None, BeforeValidator(_public)] = None
    record_calls: bool = False
    recording_days: Seconds = 1
    phone_numbers: Names = []
    transfer_targets: dict[str, str] = {}
    allow_end_call: bool = True
    resume_callers: bool = False
    time_up_phrase: str = ""


class StepEntry(YamlEntry):
    id: str
    prompt: str
    description: str = ""
    max_output_tokens: Count = 1
    temperature: Temperature = 1
    kind: str = ""
    tools: Names = []
    attempts: Count = 1


class WorkflowEntry(SharedKeys):
    steps: list[StepEntry]
    name: str = ""
    system_prompt: str = ""
    context: Data = {}
    timeout: Seconds = 1
    max_iterations: Count = 1


class AppEntry(YamlEntry):
    agents: dict[str, AgentEntry] = Field(min_length=1)
    workflows: dict[str, WorkflowEntry] = {}
