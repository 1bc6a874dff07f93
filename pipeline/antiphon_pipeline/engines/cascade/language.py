"""Which language a call is in, and the voice that goes with it."""

import logging

from antiphon_agents import Agent, ConfigError

from ...speech.base import ANY_LANGUAGE, Speech, Voice

logger = logging.getLogger(__name__)

AUTO = "auto"


def voice_for(agent: Agent, speech: Speech, asked: str | None, language: str | None) -> Voice:
    """The agent's own voice outranks the one asked for, and one that has the language, both."""
    usual = speech.voice(agent.voice or asked)
    wanted = language if agent.language == AUTO else agent.language
    voices = (usual, *map(speech.voice, agent.voices), speech.default_voice)
    return next((voice for voice in voices if voice.language == wanted), usual)


def check_languages(agent: Agent, speech: Speech) -> None:
    if agent.language in (None, "en"):
        return
    if not speech.transcriber.is_multilingual:
        raise ConfigError(
            f"{agent.name} has language: {agent.language}, but the transcriber knows only English. "
            "Use --stt whisper:openai/whisper-base."
        )
    spoken = voice_for(agent, speech, None, None).language
    if agent.language == AUTO and spoken != ANY_LANGUAGE and not agent.voices:
        logger.warning("%s can answer only in its voice's language. Give it `voices`.", agent.name)
    elif agent.language != AUTO and spoken not in (agent.language, ANY_LANGUAGE):
        raise ConfigError(f"{agent.name} has language: {agent.language}. Give it a `voice` for it.")
