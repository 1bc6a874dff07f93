"""An agent: instructions, tools and a model."""

import logging
import re
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field

from .answer import Input, answer
from .calling import contained
from .consulting.consultation import Kind
from .consulting.telling import with_defaults
from .consulting.tools import PANEL_TOOLS, RESEARCH_TOOLS, search_documents
from .errors import ConfigError, suggest
from .events import Event, Failure, Reply
from .knowledge.files import existing_root
from .memory.window import ContextHandler, SlidingWindow
from .models.base import ToolSpec
from .models.providers import ModelChoice
from .option_types import Count, Positive
from .options import ClassOptions, checked, naming
from .phone import DialTarget, PhoneNumber
from .public import Public
from .realtime.direct import RealtimeSession, mint
from .realtime.upstream import Upstream
from .research.research import Research
from .runtime import current_runtime
from .schemas import OutputSchema
from .storage.key_value import KeyValue
from .thread import Thread
from .tools.function import Tool, tool_name
from .tools.handoff import Handoff
from .tools.toolbox import Toolbox, marked_methods

if TYPE_CHECKING:
    from .symposium.symposium import Symposium

    Location = Any  # a path is taken, and kept as text
else:
    Location = str | Path

logger = logging.getLogger(__name__)

MODEL_JOBS = ("tools", "summary", "context")
ENGINES = ("cascade", "bridge")

Handler = TypeVar("Handler", bound=Callable[..., Any])


@checked
@dataclass(eq=False, repr=False)
class Agent(ClassOptions):
    """Answers in text with `run` and `stream`, and by voice when a gateway serves it.

    A subclass can give any argument as a class attribute, which an argument outranks.
    docs/agents.md describes each.
    """

    name: str = ""
    instructions: str = ""
    _: KW_ONLY
    description: str = ""
    personality: str = ""
    tools: Iterable[Any] = ()
    handoffs: Iterable["Agent"] = ()
    capabilities: Iterable[str] = ()
    output: Any = None
    output_attempts: Count = 3
    symposium: "Symposium | None" = None

    documents: Sequence[Location] = ()
    research: Research | bool | None = None
    learn: bool = True
    approve_knowledge: bool = False
    knowledge_days: Positive | None = None

    model: ModelChoice = None
    models: Mapping[str, ModelChoice] | None = None
    fallback_model: ModelChoice = None
    model_timeout: Positive = 10
    temperature: float | None = None
    max_output_tokens: Count | None = None
    reasoning: bool = False

    memory: ContextHandler = SlidingWindow()  # noqa: RUF009 (it is frozen)
    store: KeyValue | None = None
    language: str | None = None
    adapt_to_mood: bool = False
    allow_private_urls: bool = False
    logger: Callable[[Event], object] | None = None

    greeting: str | None = None
    idle_prompt: str | None = None
    idle_seconds: Positive = 15
    holding_phrase: str = "One moment, please."
    apology: str = "Sorry, something went wrong on my side. Please try again."
    repeat_phrase: str = "Sorry, I didn't catch that. Could you say it again?"
    panel_phrases: Mapping[str, str] | None = None
    voice: str | None = None
    voices: Iterable[str] = ()
    vocabulary: Iterable[str] = ()
    pronunciations: Mapping[str, str] | None = None
    client_layer: bool = True
    engine: str | None = None
    allow_direct: bool = False
    public: Public | None = None
    record_calls: bool = False
    recording_days: Annotated[Positive, Field(lt=100_000)] = 30

    phone_numbers: Iterable[PhoneNumber] = ()
    transfer_targets: Mapping[str, DialTarget] | None = None
    allow_end_call: bool = True
    resume_callers: bool = False
    time_up_phrase: str = "We have reached the time limit for this call. Goodbye."

    def __post_init__(self) -> None:
        if not self.name.strip() or self.name.startswith("gpt-"):
            raise ConfigError(f"An agent needs a name, and not one like 'gpt-…': {self.name!r}.")
        for job in (self.models or {}).keys() - MODEL_JOBS:
            raise ConfigError(f"`models` has no job {job!r}. {suggest(job, MODEL_JOBS)}")
        if self.engine and self.engine not in ENGINES:
            raise ConfigError(
                f"There is no engine {self.engine!r}. {suggest(self.engine, ENGINES)}"
            )
        self.client_layer = self.client_layer and not self.public
        if self.language:
            self.language = _language_code(self.language)
        with naming("tools"):
            self.toolbox = Toolbox(
                [*self.tools, *marked_methods(self), *map(Handoff, self.handoffs)]
            )
        with naming("output"):
            self.output_schema = None if self.output is None else OutputSchema(self.output)
        self._handlers: dict[str, Callable[..., Any]] = {}
        self.phrases = with_defaults(self.panel_phrases)
        if self.symposium:
            self.use_symposium(self.symposium)
        self.documents = tuple(map(existing_root, self.documents))
        if self.documents:
            self.use_documents()
        if self.research:
            self._use_research()

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    async def setup(self, thread: Thread) -> None:
        """For a subclass. It runs once for each thread, before the agent first answers on it."""

    async def run(self, message: Input, *, thread: Thread | str | None = None) -> Reply:
        """Answer a message. A thread's id continues that stored thread; None stores nothing."""
        *_, last = [event async for event in self.stream(message, thread=thread)]
        if isinstance(last, Failure):
            raise last.error
        assert isinstance(last, Reply)
        return last

    def stream(
        self, message: Input, *, thread: Thread | str | None = None
    ) -> AsyncGenerator[Event]:
        """Like `run`, yielding what happens as it happens. It ends with a Reply or a Failure."""
        return answer(self, message, thread)

    async def thread(self, thread_id: str | None = None) -> Thread:
        """Open a stored thread, or a new one."""
        return await current_runtime().threads_in(self.store).open(thread_id)

    async def create_realtime_session(
        self, thread: Thread | str | None = None, *, seconds: int = 600
    ) -> RealtimeSession:
        """A secret with which a browser talks to OpenAI itself. It needs `allow_direct`."""
        thread = thread if isinstance(thread, Thread) else await self.thread(thread)
        return await mint(self, thread, Upstream.at(), seconds)

    def add_tool(self, source: Any) -> None:
        """Anything that `tools` takes, or another agent to hand off to."""
        self.toolbox.add(Handoff(source) if isinstance(source, Agent) else source)

    def use_symposium(self, symposium: "Symposium") -> None:
        """For one that has this very agent among its members."""
        self.symposium = symposium
        for panel_tool in PANEL_TOOLS:
            self.toolbox.add(panel_tool)

    def use_documents(self) -> None:
        """For one whose documents were added to the index, and are not among its options."""
        self._add_unless_taken([search_documents])
        if self.research is None:
            self._use_research()

    def _use_research(self) -> None:
        self.research = self.research if isinstance(self.research, Research) else Research()
        self._add_unless_taken(RESEARCH_TOOLS)

    def _add_unless_taken(self, tools: Iterable[Tool]) -> None:
        for each in (each for each in tools if each.name not in self.toolbox):
            self.toolbox.add(each)

    @property
    def consults(self) -> list[Kind]:
        kinds: dict[Kind, object] = {"symposium": self.symposium, "research": self.research}
        return [kind for kind, option in kinds.items() if option]

    def remove_tool(self, name: str) -> None:
        self.toolbox.remove(name)

    async def list_tools(self) -> list[ToolSpec]:
        await self.toolbox.connect()
        return [tool.spec for tool in self.toolbox.values()]

    def as_tool(self) -> Tool:
        """For another agent to consult, on a thread of its own."""

        async def ask(request: str) -> Any:
            reply = await self.run(request)
            return reply.text if self.output is None else reply.value

        name, acts = tool_name(f"ask_{self.name}"), self.toolbox.may_act
        return Tool(ask, name=name, description=self.description, side_effects=acts, timeout=120)

    def handles(self, task_type: str) -> Callable[[Handler], Handler]:
        """Register a function from a Task to its outputs."""

        def register(handler: Handler) -> Handler:
            self._handlers[task_type] = handler
            return handler

        return register

    @property
    def handlers(self) -> Mapping[str, Callable[..., Any]]:
        return MappingProxyType(self._handlers)

    def model_for(self, kind: str) -> ModelChoice:
        return (self.models or {}).get(kind, self.model)

    @property
    def named_models(self) -> list[ModelChoice]:
        """Every model that it may use, where None is the default one."""
        return [self.model, *(self.models or {}).values(), *filter(None, [self.fallback_model])]

    def log(self, event: Event) -> None:
        try:
            if self.logger:
                with contained():
                    self.logger(event)
        except Exception:
            logger.exception("The logger of %s failed", self.name)


def _language_code(given: str) -> str:
    if not (found := re.fullmatch(r"(auto|[a-z]{2,3})(?:[-_]\w+)?", given.strip().lower())):
        raise ConfigError(f"The language {given!r} should be auto, or a code such as de.")
    return found[1]


async def prompt(instructions: str, text: Input, **options: Any) -> Any:
    """One answer, as text or as a value of the type `output`. It takes an Agent's options."""
    reply = await Agent("prompt", instructions, **options).run(text)
    return reply.text if options.get("output") is None else reply.value
