"""What the caller hears while upstream cannot be reached."""

import asyncio

from antiphon_agents.models.base import Usage

from ...session.events import Failed
from ...session.options import ReplyOptions
from ...session.speech_handle import ReplyContext, SpeechHandle
from ..apology import built_in_apology

UNAVAILABLE = "The upstream model is unavailable."


class OutageApology(SpeechHandle):
    def __init__(self, context: ReplyContext, options: ReplyOptions) -> None:
        super().__init__(context, options)
        self.has_ended = asyncio.Event()
        self._failure = Failed("model_failed", UNAVAILABLE)

    @property
    def usage(self) -> Usage:
        return Usage()

    def discard(self) -> None:
        super().discard()
        self.has_ended.set()

    async def _deliver(self) -> None:
        await self._apologize(*await built_in_apology(self._context.speaker()))
        await self._finish()
