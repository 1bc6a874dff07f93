"""One call's use of the models that understand its turns."""

import asyncio
import logging
from dataclasses import replace

from antiphon_agents.errors import first_line
from antiphon_agents.metrics import provider_errors

from ...audio.pcm import AudioSegment
from ...inference.stalls import stall_timeout
from ...session.events import Emit, Failed
from ...speech.base import Hints, Speech
from ...turns.endings import judge
from ...turns.machine import Verdict
from .quota import InferenceQuota

logger = logging.getLogger(__name__)

TURN_MODEL_SECONDS = 2
SHORTEST_PHRASE_MS = 192
SHORTEST_LANGUAGE_SAMPLE_SECONDS = 2.0


class Recognizer:
    def __init__(self, speech: Speech, quota: InferenceQuota, emit: Emit) -> None:
        self.hints = Hints()
        """A language here is pinned."""
        self.language: str | None = None
        """The one that the caller is taken to speak."""
        self._speech, self._quota, self._emit = speech, quota, emit
        self._clock = asyncio.get_running_loop().time

    async def transcribe(self, audio: AudioSegment) -> str | None:
        """None if the transcriber fails or stalls."""
        due = await self._quota.ask_to_transcribe()
        hints = self.hints
        if not hints.language:
            is_telling = audio.seconds >= SHORTEST_LANGUAGE_SAMPLE_SECONDS
            hints = replace(hints, language=self.language, may_differ=is_telling)
        try:
            async with stall_timeout(self._speech.timeout(audio.seconds)):
                words = await self._speech.transcriber.transcribe(audio, hints, due)
        except Exception as error:
            provider_errors.labels("transcription").inc()
            logger.error("Transcription failed: %s", first_line(error))
            self._emit(Failed("transcription_failed", f"Transcription failed: {first_line(error)}"))
            return None
        self.language = words.language or self.language
        return words.text.strip()

    async def judge(
        self, text: str, audio: AudioSegment, voiced_ms: int, *, over_reply: bool
    ) -> Verdict:
        """A turn model has the last word on whether a thought is finished."""
        if voiced_ms < SHORTEST_PHRASE_MS and " " in text:
            return Verdict.NOISE  # Whisper likes to hear "Thank you." in a click
        verdict = judge(text, over_reply=over_reply)
        model = self._speech.turn_model
        if model and verdict in (Verdict.FINISHED, Verdict.UNSURE):
            try:
                async with stall_timeout(TURN_MODEL_SECONDS):
                    finished = await model.sounds_finished(audio, self._clock())
                return Verdict.FINISHED if finished else Verdict.UNSURE
            except Exception as error:
                provider_errors.labels("turn").inc()
                logger.error("The turn model failed, so the words decide: %s", first_line(error))
        return verdict
