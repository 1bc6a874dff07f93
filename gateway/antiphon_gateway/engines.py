"""Which engine answers for each agent, and the models that this takes."""

from collections.abc import Callable, Sequence
from functools import partial

from antiphon_agents import Agent, Thread
from antiphon_agents.models.providers import ModelChoice
from antiphon_agents.realtime.upstream import DEFAULT_VOICE, OPENAI_VOICES, Upstream
from antiphon_agents.tools.handoff import reachable
from antiphon_pipeline.engines.bridge.engine import Bridge
from antiphon_pipeline.engines.cascade.engine import Cascade
from antiphon_pipeline.engines.cascade.language import check_languages, voice_for
from antiphon_pipeline.engines.failover import Failover
from antiphon_pipeline.session.engine import Engine
from antiphon_pipeline.session.events import Emit
from antiphon_pipeline.session.playout import Pace
from antiphon_pipeline.speech.base import Speech
from antiphon_pipeline.speech.loading import DEFAULT_STT, MULTILINGUAL_STT, SpeechChoice

from .realtime.session import Rules
from .settings import Settings


class Engines:
    """A call stays on the engine of its first agent, also after a hand-off."""

    def __init__(self, agents: Sequence[Agent], settings: Settings) -> None:
        self._settings = settings
        self.all_agents = [*dict.fromkeys(each for agent in agents for each in reachable(agent))]
        local = [a for a in agents if settings.cascade_fallback or not self.is_bridged(a)]
        self.on_cascade = [*dict.fromkeys(each for agent in local for each in reachable(agent))]
        self._speech: Speech | None = None
        if any(self.is_bridged(agent) or agent.allow_direct for agent in agents):
            _ = self.upstream  # a wrong address or a missing key shows at once

    @property
    def upstream(self) -> Upstream:
        settings = self._settings
        return Upstream.at(
            settings.upstream_url, settings.upstream_transcriber, settings.upstream_hints
        )

    @property
    def language_models(self) -> list[ModelChoice]:
        """Those to load at the start. On the bridge, the default one only ever answers text."""
        named = ((agent, choice) for agent in self.all_agents for choice in agent.named_models)
        return [choice for agent, choice in named if choice or agent in self.on_cascade]

    @property
    def speech_choice(self) -> SpeechChoice:
        settings = self._settings
        names = [name for agent in self.on_cascade for name in agent.voices]
        names += [a.voice for a in self.on_cascade if a.voice and not self.is_bridged(a)]
        is_english = all(agent.language in (None, "en") for agent in self.all_agents)
        return SpeechChoice(
            settings.stt or (DEFAULT_STT if is_english else MULTILINGUAL_STT),
            settings.tts,
            settings.vad,
            settings.turn_model,
            {name: name for name in names if name not in OPENAI_VOICES} | settings.voices,
            settings.stt_base_url,
            settings.tts_base_url,
            settings.stt_hints,
            settings.speech_timeout_seconds,
            frozenset(agent.apology for agent in self.on_cascade),
        )

    def is_bridged(self, agent: Agent) -> bool:
        return (agent.engine or self._settings.engine) == "bridge"

    def use(self, speech: Speech) -> None:
        for agent in self.on_cascade:
            check_languages(agent, speech)
        self._speech = speech

    def voice_names(self, speech: Speech) -> set[str]:
        return {voice.name for voice in speech.voices.values()} | self._settings.voices.keys()

    def rules(self, agent: Agent) -> Rules:
        if self.is_bridged(agent):
            return Rules(agent, OPENAI_VOICES, agent.voice or DEFAULT_VOICE)
        assert self._speech
        voice = voice_for(agent, self._speech, None, None)
        return Rules(agent, self.voice_names(self._speech), voice.name)

    def create(self, agent: Agent, thread: Thread, pace: Pace, emit: Emit) -> Engine:
        if not self.is_bridged(agent):
            return self._cascade(agent, thread, pace)(emit)
        bridge = partial(Bridge, agent, thread, self.upstream, pace=pace)
        if self._settings.cascade_fallback:
            return Failover(bridge, self._cascade(agent, thread, pace), emit)
        return bridge(emit)

    def _cascade(self, agent: Agent, thread: Thread, pace: Pace) -> Callable[[Emit], Cascade]:
        assert self._speech
        cascade = partial(Cascade, agent, thread, self._speech)
        return partial(cascade, pace=pace, speculate=self._settings.speculate)
