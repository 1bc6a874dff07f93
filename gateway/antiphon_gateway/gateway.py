"""Everything that calls share: agents, models, storage and credentials."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from antiphon_agents import Agent, AntiphonError, ConfigError
from antiphon_agents.cores import usable_cores
from antiphon_agents.runtime import Runtime
from antiphon_agents.storage.database import Database
from antiphon_agents.storage.spool import Spool
from antiphon_agents.storage.sql import SqlStore
from antiphon_pipeline.audio.pcm import Waveform
from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.speech.base import Speech
from antiphon_pipeline.speech.loading import load_speech
from antiphon_pipeline.speech.whole import transcribe_file

from .auth import Auth, Grant, api_key_of
from .background import Background
from .calls.capacity import Capacity
from .calls.log import CallLog
from .consultations.service import ConsultationService
from .consultations.store import ConsultationStore
from .engines import Engines
from .erasing import Eraser
from .errors import ApiError
from .monitoring.webhooks import WebhookOutbox
from .periodic_tasks import PeriodicTasks
from .phone.router import PhoneRouter
from .phone.service import Phone
from .realtime.call_registry import CallRegistry
from .realtime.session import Rules, names_no_agent
from .replicas.heartbeat import Replicas
from .replicas.message_bus import MessageBus
from .settings import Settings
from .tables import migrate
from .transports.ice import Ice

logger = logging.getLogger(__name__)

STARTING_WAIT_SECONDS = 30
FAREWELL_SECONDS = 4


class Gateway:
    def __init__(
        self, agents: Sequence[Agent], settings: Settings, *, is_worker: bool = False
    ) -> None:
        """A worker runs consultations, and takes no calls."""
        self.agents = {agent.name: agent for agent in agents}
        if not agents or len(self.agents) < len(agents):
            raise ConfigError("Serve at least one agent, and give each a name of its own.")
        if settings.llm_base_url and not settings.llm and not any(a.model for a in agents):
            raise ConfigError("With --llm-base-url, also name the model: --llm compatible:MODEL.")
        self.settings = settings
        self.engines = Engines(agents, settings)
        self.api_key = api_key_of(settings)
        self.is_worker = is_worker
        self._database = database = Database(
            settings.database_url, settings.data_dir, stays_open=True
        )
        self.store = SqlStore(database)
        self.auth = Auth(self.api_key, database, settings)
        self.runtime = Runtime(
            lambda: self.store, settings.llm, settings.llm_base_url, settings.upstream_url
        )
        self.scheduler = Scheduler(usable_cores())
        self.replicas = Replicas(database, settings.data_dir, settings.takeover_seconds)
        self.bus = bus = MessageBus(database, self.replicas)
        self.webhooks = WebhookOutbox(database, settings)
        self.consultation_service = ConsultationService(
            self.engines.all_agents, self.runtime, ConsultationStore(database, self.webhooks), bus
        )
        self.runtime.consultations = self.consultation_service
        self.call_log = CallLog(database, self.webhooks)
        self.call_registry = CallRegistry(self.call_log, bus)
        self.capacity = Capacity(settings, self.call_registry, self.engines, self.scheduler)
        self.runtime.threads.spool = Spool(settings.data_dir / "unsaved")
        stores = None, *(agent.store for agent in self.engines.all_agents)
        all_threads = {self.runtime.threads_in(store) for store in stores}
        self.eraser = Eraser(
            self.store, all_threads, self.auth, self.consultation_service, self.call_log, bus
        )
        self.ice = Ice.of(settings)
        self._periodic_tasks = PeriodicTasks(self)
        self._starting: asyncio.Task[None] | None = None
        self._speech: asyncio.Task[Speech] | None = None
        self.detached_calls = Background()
        """Those that outlive the request that opened them."""
        self.phone = Phone(PhoneRouter(self), database)

    def start(self) -> asyncio.Task[None]:
        """Begin loading, once. A mounted app gets no start-up event, so requests call it too."""
        self._starting = self._starting or asyncio.create_task(self._load())
        return self._starting

    async def ready(self, wait_seconds: float = STARTING_WAIT_SECONDS) -> None:
        starting = self.start()
        if not starting.done():
            await asyncio.wait([starting], timeout=wait_seconds)
        if not starting.done():
            raise ApiError("server_starting", "The models are still loading.", status=503)
        if starting.cancelled() or starting.exception():
            raise ApiError("server_error", "The server could not start; see its log.", status=503)

    async def speech(self) -> Speech:
        """With every agent on the bridge, they are loaded only if somebody asks for them."""
        if not self._speech or (self._speech.done() and self._speech.exception()):
            self._speech = asyncio.create_task(self._load_speech())
        return await asyncio.shield(self._speech)

    async def drain(self) -> None:
        """Take no more calls, and give those in progress their grace period."""
        self.capacity.is_draining = True
        logger.info("Draining. Calls in progress: %d.", self.capacity.in_use)
        with suppress(TimeoutError):
            async with asyncio.timeout(self.settings.drain_seconds):
                while self.capacity.in_use:
                    await asyncio.sleep(0.1)
                await self.call_registry.until_logged()  # which takes time if the database is away
                await self.runtime.threads.until_saved()
        restarting = ApiError("server_restarting", "The server is restarting.", status=503)
        for call in self.call_registry.calls.values():
            call.end_with(restarting, "lost")
        with suppress(TimeoutError):  # the server would close their sockets before they are told
            async with asyncio.timeout(FAREWELL_SECONDS):
                while self.call_registry.calls:
                    await asyncio.sleep(0.02)

    async def stop(self) -> None:
        loading: list[asyncio.Task[Any]] = [*filter(None, [self._starting, self._speech])]
        for task in loading:
            task.cancel()
        await asyncio.gather(*loading, return_exceptions=True)
        await asyncio.gather(self.phone.close(), self.detached_calls.stop())
        await self.call_registry.close()
        await self._periodic_tasks.stop()
        await self.consultation_service.close()
        await self.runtime.close(self.engines.all_agents)
        await self.replicas.leave()
        await self._database.close()
        self.scheduler.close()

    async def rules(self, grant: Grant, model: object) -> Rules:
        """For the agent that `model` names, if the grant reaches it."""
        allowed = [name for name in self.agents if grant.agent in (None, name)]
        name = str(model or "")
        name = (grant.agent or allowed[0]) if names_no_agent(name) else name
        if name not in allowed:
            message = f"There is no agent {name[:80]!r}. 'model' may be: {', '.join(allowed)}."
            raise ApiError("model_not_found", message, "model", 404)
        await self.ready()
        return replace(
            self.engines.rules(self.agents[name]),
            is_operator=grant.is_operator,
            may_add_layer=grant.client_layer,
            sees_errors=grant.is_operator or grant.error_details,
        )

    async def _load(self) -> None:
        self.runtime.activate()
        self.runtime.transcriber = self._transcribe
        try:
            if not self.is_worker:
                await self.phone.open()
            await self.store.migrate()
            await migrate(self._database)
            await self.runtime.threads.recover(self.store.deleted_at)
            await self.auth.tie_secrets_to_key()
            await self._periodic_tasks.join_replicas()
            if not self.is_worker:
                await self._load_for_calls()
            for agent in self.engines.all_agents:
                await agent.toolbox.connect()
            await self.consultation_service.open(self.settings, self._database.plain_url)
            self._periodic_tasks.begin()
        except AntiphonError as error:
            logger.error("%s", error)
            raise
        except Exception:
            logger.exception("The server could not start")
            raise

    async def _load_for_calls(self) -> None:
        for model in [self.runtime.model(choice) for choice in self.engines.language_models]:
            await self.runtime.load(model)
        if self.engines.on_cascade:
            self.engines.use(await self.speech())

    async def _load_speech(self) -> Speech:
        return await load_speech(self.engines.speech_choice, self.scheduler)

    async def _transcribe(self, waveform: Waveform) -> str:
        return await transcribe_file(await self.speech(), waveform)
