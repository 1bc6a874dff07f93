"""Asking a voice for a phrase, and finding an apology when it fails."""

import asyncio
import logging
from contextlib import suppress

from antiphon_agents import Agent, ModelError
from antiphon_agents.errors import first_line
from antiphon_agents.metrics import provider_errors

from ...audio.pcm import AudioSegment
from ...inference.stalls import stall_timeout
from ...languages.speakable import speakable
from ...session.output import CHARACTERS_PER_SECOND
from ...speech.base import ANY_LANGUAGE, Speech, Voice
from ..apology import built_in_apology

logger = logging.getLogger(__name__)


async def synthesize(
    speech: Speech, voice: Voice, words: str, speed: float, due: float
) -> AudioSegment:
    """Raises TimeoutError if the voice stalls."""
    try:
        async with stall_timeout(speech.timeout(len(words) / CHARACTERS_PER_SECOND)):
            audio = await voice.synthesize(words, speed, due)
        if not audio.seconds:
            raise ModelError("the voice returned no audio.")
    except Exception as error:
        provider_errors.labels("synthesis").inc()
        logger.error("Synthesis failed: %s", first_line(error))
        raise
    return audio


async def apology_for(
    agent: Agent, speech: Speech, failed: Voice, *, has_stalled: bool
) -> tuple[str, AudioSegment]:
    """The words and their sound. The caller does not wait for a stalled voice a second time."""
    if kept := speech.apologies.get((failed.name, agent.apology)):
        return agent.apology, kept
    can_stand_in = speech.default_voice.language in (failed.language, ANY_LANGUAGE)
    voice = speech.default_voice if can_stand_in else failed
    if not (has_stalled and voice is failed):
        with suppress(Exception):
            words = speakable(agent.apology, voice.language, agent.pronunciations)
            now = asyncio.get_running_loop().time()
            return agent.apology, await synthesize(speech, voice, words, 1, now)
    return await built_in_apology(agent)
