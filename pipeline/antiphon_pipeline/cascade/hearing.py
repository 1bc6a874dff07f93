"""One call's use of the models that understand its turns."""

import asyncio
import logging

from antiphon_agents.errors import first_line

from ..audio import Audio
from ..endings import judge
from ..events import Emit, Failed
from ..scheduler import Fading
from ..speech.base import Hints, Speech
from ..turns import Verdict

logger = logging.getLogger(__name__)

DEADLINE_SECONDS = 30
BUSY_LOAD = 0.4
MEMORY_SECONDS = 8.0
DELAY_PER_ATTEMPT_SECONDS = 0.15
LONGEST_DELAY_SECONDS = 0.5


class Hearing:
    def __init__(self, speech: Speech, emit: Emit) -> None:
        self.hints = Hints()
        self._speech, self._emit = speech, emit
        self._clock = asyncio.get_running_loop().time
        self._attempts = Fading(MEMORY_SECONDS, self._clock)

    async def transcribe(self, audio: Audio) -> str:
        """A call that keeps asking, as one with a radio on does, gives way to the others.

        Under load it also waits before it starts, by when most pauses have proved false.
        """
        penalty = self._attempts.total * DELAY_PER_ATTEMPT_SECONDS
        self._attempts.add(1)
        if self._speech.load() > BUSY_LOAD:
            await asyncio.sleep(min(penalty, LONGEST_DELAY_SECONDS))
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                due = self._clock() + penalty
                return (await self._speech.transcriber.transcribe(audio, self.hints, due)).strip()
        except Exception as error:
            logger.error("Transcription failed: %s", first_line(error))
            self._emit(Failed("transcription_failed", f"Transcription failed: {first_line(error)}"))
            return ""

    async def judge(self, text: str, audio: Audio, *, over_reply: bool) -> Verdict:
        """A turn model has the last word on whether a thought is finished."""
        verdict = judge(text, over_reply=over_reply)
        model = self._speech.turn_model
        if model and verdict in (Verdict.FINISHED, Verdict.UNSURE):
            finished = await model.sounds_finished(audio, self._clock())
            return Verdict.FINISHED if finished else Verdict.UNSURE
        return verdict
