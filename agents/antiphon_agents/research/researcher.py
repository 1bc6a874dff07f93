"""One angle: search its sources, then write down what they say."""

import asyncio
import itertools
import logging
import re
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from ..calling import call_anything
from ..errors import AntiphonError, StorageError, ToolError, first_line
from ..events import Reply
from ..knowledge.support import supports
from ..messages import ToolUse
from ..models.base import Usage
from ..models.providers import ModelChoice
from ..runtime import current_runtime
from ..symposium.journal import CALL, Journal
from ..symposium.member_runner import UtilityRunner
from ..symposium.records import Contribution
from ..symposium.stances import sentences
from ..thread import Thread
from . import prompts
from .angles import Angle
from .records import Finding, Retrieved
from .sources.base import Source

logger = logging.getLogger(__name__)

RETRIEVED = TypeAdapter(list[Retrieved])
CITATION = re.compile(r"(?<![\w\])])\[(\d{1,3}(?:, ?\d{1,3})*)\]|(?<=\d\])\[(\d{1,3})\]")
"""Not an index in code, such as rows[1]."""
MOST_PASSAGES, MOST_FOR_EMBEDDED = 10, 3
FINDING_TOKENS, EMBEDDED_TOKENS = 800, 80
SEARCH = "search"


class Researcher(UtilityRunner):
    def __init__(
        self,
        angle: Angle,
        query: str,
        sources: Sequence[Source],
        model: ModelChoice,
        journal: Journal,
    ) -> None:
        if current_runtime().is_embedded(model):
            super().__init__(angle.name, prompts.EMBEDDED_RESEARCH, model, EMBEDDED_TOKENS)
            self._most = MOST_FOR_EMBEDDED
        else:
            job = f"{prompts.RESEARCH} Your angle: {angle.focus}"
            super().__init__(angle.name, job, model, FINDING_TOKENS)
            self._most = MOST_PASSAGES
        self._query, self._journal = query, journal
        self._sources = [source for source in sources if source.kind in angle.sources]

    async def answer(self, prompt: str, uses: list[ToolUse], output: Any = None) -> Reply:
        try:
            return await self._attempt(prompt, uses)
        except StorageError:
            raise
        except AntiphonError as error:
            logger.warning("The researcher %s tries again. %s", self.name, error)
            return await self._attempt(prompt, uses)

    async def _attempt(self, task: str, uses: list[ToolUse]) -> Reply:
        found = await self._journal.once(f"{CALL}{SEARCH}:{self.name}", RETRIEVED, self._search)
        uses[:] = [ToolUse(SEARCH, {"query": self._query}, RETRIEVED.dump_json(found).decode())]
        if not found:
            return Reply(prompts.NOTHING, Thread(), Usage(), self.name)
        return await super().answer(prompts.research(task, [each.passage for each in found]), uses)

    async def _search(self) -> list[Retrieved]:
        """The best of each source in turn. A failure counts only if the others have nothing."""
        outcomes = await asyncio.gather(*map(self._ask, self._sources))
        rankings = itertools.zip_longest(*(each for each in outcomes if isinstance(each, list)))
        found = list(dict.fromkeys(each for rank in rankings for each in rank if each))
        if not found and (faults := [each for each in outcomes if isinstance(each, str)]):
            raise ToolError(" ".join(faults))
        return found[: self._most]

    async def _ask(self, source: Source) -> list[Retrieved] | str:
        try:
            return [
                Retrieved(source.kind, each)
                for each in await call_anything(source.search, self._query)
            ]
        except StorageError:
            raise
        except Exception as error:
            fault = f"{type(source).__name__} failed: {first_line(error)}"
            logger.warning("%s", fault, exc_info=not isinstance(error, AntiphonError))
            return fault


def read_finding(made: Contribution, question: str, sources: list[Retrieved]) -> Finding:
    """Its citations are renumbered for `sources`, which grows. Those to nothing are dropped."""
    offered = RETRIEVED.validate_json(made.tools[0].result)
    cited: dict[Retrieved, None] = {}

    def cite(chosen: Sequence[Retrieved]) -> str:
        cited.update(dict.fromkeys(chosen))
        sources.extend(each for each in dict.fromkeys(chosen) if each not in sources)
        return "".join(f"[{sources.index(each) + 1}]" for each in chosen)

    if made.text.strip("*_ \n").casefold().startswith(prompts.NOTHING.casefold().rstrip(".")):
        return Finding(made.member, prompts.NOTHING, ())
    text = CITATION.sub(
        lambda m: cite([offered[n - 1] for n in numbers_in(m) if 0 < n <= len(offered)]), made.text
    )
    if not cited:  # small models cite nothing
        lines = sentences(text)
        backing = [r for r in offered if any(supports(r.passage, line, question) for line in lines)]
        text = f"{text} {cite(backing)}".strip()
    return Finding(made.member, text, tuple(cited))


def numbers_in(citation: re.Match[str]) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", citation[0])]
