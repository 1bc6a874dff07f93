"""One member's work on one prompt. Every model call in it is counted and kept."""

import asyncio
import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from ..asking import Send, supervisor
from ..errors import AntiphonError, ModelError, StorageError, first_line
from ..memory.summarizer import as_line
from ..messages import Thought, ToolCall, ToolUse
from ..metering import UsageMeter
from ..models.base import ModelEvent, ModelRequest, TextDelta, Usage
from .journal import CALL, Journal
from .member_runner import MemberRunner
from .records import Contribution

logger = logging.getLogger(__name__)

EVENTS = TypeAdapter(list[ModelEvent])


class MeteredRun:
    def __init__(
        self, runner: MemberRunner, label: str, journal: Journal, has_budget: Callable[[], bool]
    ) -> None:
        self.usage = Usage()
        """Of the calls that have ended, however they did."""
        self._running: list[UsageMeter] = []
        self._runner, self._label, self._journal, self._has_budget = (
            runner,
            label,
            journal,
            has_budget,
        )
        self._uses: list[ToolUse] = []
        self._asked = Counter[str]()
        self._began = asyncio.get_running_loop().time()

    async def make(self, prompt: str, output: Any = None) -> Contribution:
        supervised = supervisor.set(self._call)
        try:
            reply = await self._runner.answer(prompt, self._uses, output)
        except StorageError:
            raise
        except Exception as error:
            logger.warning(
                "%s failed in the phase %s: %s",
                *(self._runner.name, self._label, first_line(error)),
                exc_info=not isinstance(error, AntiphonError),
            )
            return self.outcome(error=first_line(error))
        finally:
            supervisor.reset(supervised)
        return self.outcome(reply.text if output is None else json.dumps(reply.value))

    def outcome(self, text: str = "", error: str | None = None) -> Contribution:
        seconds = asyncio.get_running_loop().time() - self._began
        usage = sum((meter.usage for meter in self._running), self.usage)
        return Contribution(self._runner.name, text, seconds, usage, tuple(self._uses), error)

    async def _call(self, request: ModelRequest, send: Send, meter: UsageMeter) -> list[ModelEvent]:
        async def call() -> list[ModelEvent]:
            if not self._has_budget():
                raise ModelError("The token budget is spent.")
            return _compact(await send(replace(request, is_background=True)))

        self._running.append(meter)
        try:
            events = await self._journal.once(self._key(request), EVENTS, call)
        except BaseException:
            self.usage += meter.usage
            raise
        finally:
            self._running.remove(meter)
        self.usage = sum((event for event in events if isinstance(event, Usage)), self.usage)
        return events

    def _key(self, request: ModelRequest) -> str:
        """By content, since the calls of a team come in no fixed order."""
        content = json.dumps([self._label, self._runner.name, *map(as_line, request.messages)])
        digest = hashlib.sha256(content.encode()).hexdigest()
        self._asked[digest] += 1
        return f"{CALL}{digest}:{self._asked[digest]}"


def _compact(events: list[ModelEvent]) -> list[ModelEvent]:
    """The text in one piece, and the usage in one sum."""
    text = "".join(event.text for event in events if isinstance(event, TextDelta))
    usage = sum((event for event in events if isinstance(event, Usage)), Usage())
    return [TextDelta(text), *(e for e in events if isinstance(e, Thought | ToolCall)), usage]
