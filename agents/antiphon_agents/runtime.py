"""The models and threads that agents share."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakKeyDictionary

from anyio.from_thread import start_blocking_portal

from .models.base import Model
from .models.local import LocalModel
from .models.providers import Endpoint, ModelChoice, create_model, default_model_name
from .realtime.upstream import is_openais
from .storage.data_dir import data_dir_from_environment
from .storage.key_value import KeyValue, KeyValueStore
from .thread import Threads

if TYPE_CHECKING:
    from .agent import Agent
    from .consulting.consultation import Consultations
    from .knowledge.base import KnowledgeBase
    from .storage.sql import SqlStore

Result = TypeVar("Result")


class Runtime:
    def __init__(
        self,
        open_store: Callable[[], "SqlStore"],
        llm: str | None,
        llm_base_url: str | None,
        upstream_url: str | None,
    ) -> None:
        self.default_model_name = llm or default_model_name(may_use_openai=is_openais(upstream_url))
        self._providers_at_url = ("compatible", (llm or "").partition(":")[0])
        self._open_store = open_store
        self._llm_base_url = llm_base_url
        self._models: dict[str | Endpoint, Model] = {}
        self._loaded: list[Model] = []
        self._own_stores: dict[int, Threads] = {}
        self._knowledge: KnowledgeBase | None = None
        self.transcriber: Callable[[Any], Awaitable[str]] | None = None
        """From 16 kHz samples. A gateway lends its own, so that Whisper is loaded only once."""
        self.consultations: Consultations | None = None
        """A gateway's, for questions that a panel takes while a call goes on."""

    @classmethod
    def from_environment(cls) -> Self:
        llm, base_url = os.getenv("ANTIPHON_LLM"), os.getenv("ANTIPHON_LLM_BASE_URL")
        return cls(_store_from_environment, llm, base_url, os.getenv("ANTIPHON_UPSTREAM_URL"))

    @cached_property
    def threads(self) -> Threads:
        return Threads(self._store)

    @cached_property
    def _store(self) -> "SqlStore":
        return self._open_store()

    def threads_in(self, store: KeyValue | None) -> Threads:
        if store is None:
            return self.threads
        return self._own_stores.setdefault(id(store), Threads(KeyValueStore(store)))

    async def knowledge(self) -> "KnowledgeBase":
        """In the database of the threads. Its libraries are imported on first use."""
        if not self._knowledge:
            module = await asyncio.to_thread(import_module, f"{__package__}.knowledge.base")
            await self._store.migrate()
            self._knowledge = self._knowledge or module.KnowledgeBase(self._store.database)
        return self._knowledge

    def is_embedded(self, choice: ModelChoice) -> bool:
        return isinstance(self.model(choice), LocalModel)

    def model(self, choice: ModelChoice) -> Model:
        if isinstance(choice, Endpoint):
            return self._models.get(choice) or self._models.setdefault(choice, choice.create())
        if choice is not None and not isinstance(choice, str):
            return choice
        name = choice or self.default_model_name
        if name not in self._models:
            has_url = name.partition(":")[0] in self._providers_at_url
            self._models[name] = create_model(name, self._llm_base_url if has_url else None)
        return self._models[name]

    async def load(self, model: Model) -> None:
        """Load a model once, ahead of the deadline on its first answer."""
        if model not in self._loaded:
            await model.load()
            self._loaded.append(model)

    def activate(self) -> None:
        """Serve every agent that runs in this task, or in the tasks that it starts."""
        _active.set(self)

    async def close(self, agents: Iterable["Agent"] = ()) -> None:
        opened = [self.threads] if "threads" in vars(self) else []
        for threads in (*opened, *self._own_stores.values()):
            await threads.close()
        for agent in agents:
            await agent.toolbox.close()
            for source in getattr(agent.research, "sources", ()):
                if close := getattr(source, "close", None):
                    await close()
        for model in (*self._models.values(), *self._loaded):
            await model.close()


_active: ContextVar[Runtime | None] = ContextVar("runtime", default=None)
_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, Runtime] = WeakKeyDictionary()


def current_runtime() -> Runtime:
    """The gateway's, or else one for this event loop, since connections cannot change loops."""
    if active := _active.get():
        return active
    loop = asyncio.get_running_loop()
    if loop not in _by_loop:
        _by_loop[loop] = Runtime.from_environment()
    return _by_loop[loop]


def run_blocking(work: Callable[[], Awaitable[Result]]) -> Result:
    """On a loop and a runtime of its own, so that it also works where a loop is running."""

    async def run() -> Result:
        runtime = Runtime.from_environment()
        runtime.activate()
        try:
            return await work()
        finally:
            await runtime.close()

    with start_blocking_portal() as portal:
        return portal.call(run)


def _store_from_environment() -> "SqlStore":
    from .storage.database import Database
    from .storage.sql import SqlStore

    return SqlStore(Database(os.getenv("ANTIPHON_DATABASE_URL"), data_dir_from_environment()))
