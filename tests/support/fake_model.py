"""A language model that follows a script."""

import asyncio
import json
import re

from antiphon_agents import TextDelta, ToolCall
from antiphon_agents.models.base import Usage


def calls(name, **arguments):
    return ToolCall("", name, json.dumps(arguments))


class FakeModel:
    """Each answer is text, a tool call, an error, seconds to stall, or a list of these.

    In place of answers it takes one function from a request to an answer. The last answer repeats.
    """

    name = "fake:model"
    history_tokens = 32_000

    def __init__(self, *answers, first_token_seconds=0.0):
        self.requests = []
        self.open_streams = 0
        self._answers = list(answers) or ["Fine."]
        self._first_token_seconds = first_token_seconds

    def shown(self, index=-1):
        """A request's messages, as pairs of role and content."""
        return [(message.role, _content(message)) for message in self.requests[index].messages]

    async def stream(self, request):
        self.requests.append(request)
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        answer = answer(request) if callable(answer) else answer
        self.open_streams += 1
        try:
            await asyncio.sleep(self._first_token_seconds)
            for part in answer if isinstance(answer, list) else [answer]:
                if isinstance(part, Exception):
                    raise part
                if isinstance(part, int | float):
                    await asyncio.sleep(part)
                elif isinstance(part, str):
                    for word in re.findall(r"\s*\S+|\s+", part):
                        yield TextDelta(word)
                else:
                    yield part
            yield Usage(10, 5)
        finally:
            self.open_streams -= 1

    def can_hear(self, audio):
        return False

    async def load(self):
        pass

    async def warm_up(self, request):
        pass

    async def close(self):
        pass


def _content(message):
    if call := message.tool_call:
        return f"{call.name}({call.arguments})"
    return message.tool_result.output if message.tool_result else message.text
