"""What the caller hears while upstream cannot be reached."""

import asyncio

from antiphon_agents.models.base import Usage

from ..apology import built_in_apology
from ..delivery import Delivery, Setting
from ..events import Failed
from ..options import ReplyOptions

UNAVAILABLE = "The upstream model is unavailable."


class OutageApology(Delivery):
    def __init__(self, setting: Setting, options: ReplyOptions) -> None:
        super().__init__(setting, options)
        self.has_ended = asyncio.Event()
        self._failure = Failed("model_failed", UNAVAILABLE)

    @property
    def usage(self) -> Usage:
        return Usage()

    def discard(self) -> None:
        super().discard()
        self.has_ended.set()

    async def _deliver(self) -> None:
        await self._apologize(*await built_in_apology(self._setting.speaker()))
        await self._finish()
