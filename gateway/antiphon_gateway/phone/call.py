"""A phone call. It is a client of the ordinary call, on behalf of a caller who has only a line."""

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

from antiphon_agents import Agent, Message, ToolResult
from antiphon_agents.phone import digit_collector
from antiphon_agents.tools.digit_use import may_collect_digits
from antiphon_pipeline.audio.pcm import AudioSegment

from ..errors import ApiError, Json
from ..realtime.call import Call
from ..realtime.link import Link
from .controls import TRANSFER_CALL, Controls, Order
from .keypad import Keypad
from .line import Line, LineFault

logger = logging.getLogger(__name__)

TIME_UP_SECONDS = 8
"""Before the greatest length, for the agent to say so."""
LEAD_IN_SECONDS = 5
"""Models write faster than they speak, so a reply that has spoken this long will start no tool."""


def transfer_failure(outcome: str) -> str:
    reasons = {"busy": "the line is busy", "no-answer": "nobody answered"}
    reason = reasons.get(outcome, "the call did not go through")
    return f"(The transfer failed: {reason}. The caller is back with you.)"


class PhoneCall:
    largest_event_bytes = 2**20

    def __init__(
        self, open_call: Callable[[Link], Call], line: Line, agent: Agent, controls: Controls
    ) -> None:
        self.speaker, self.pace = line, line.pace
        self._line, self._agent, self._controls = line, agent, controls
        self._orders: asyncio.Queue[Json] = asyncio.Queue()
        """Responses that call our tools. The next comes only after an answer."""
        self._recital: asyncio.Future[Json] | None = None
        self._is_leaving = self._is_transferring = self._owes_reply = self._is_replying = False
        self.call = open_call(self)
        self._clock, self._speaks_since = asyncio.get_running_loop().time, math.inf
        self._replies = 0
        self._takes_secrets = cache(partial(may_collect_digits, agent))
        self._keypad = Keypad(
            self.call.engine.interrupt,
            lambda keys: self._tell(f"(keypad) {keys}"),
            self._takes_secrets,
            self._tool_may_ask,
        )

    async def run(self, note: str, longest_seconds: float, timeout_seconds: float) -> None:
        """The agent answers `note` first, if there is one. Raises ApiError if its engine fails."""
        digit_collector.set(self._keypad.collect)
        watches = self._watch_length(longest_seconds), self._watch_media(timeout_seconds)
        await self.call.run(self._carry(), self._listen(), self._obey(note), *watches)

    def send(self, event: Json) -> None:
        if event["type"] == "response.created":
            self._is_replying, self._speaks_since = True, math.inf
            self._replies += 1
            asyncio.get_running_loop().call_soon(self._follow_hold)
        elif event["type"] == "response.output_item.added":
            self._speaks_since = self._clock()
        elif event["type"] == "response.output_item.done":
            self._speaks_since = math.inf
        elif event["type"] == "response.done":
            self._is_replying, response = False, event["response"]
            if self._recital and not self._recital.done():
                self._recital.set_result(response)
            if self._our_calls(response):
                self._orders.put_nowait(response)

    def _tool_may_ask(self) -> bool:
        """Whether a tool may be just about to collect digits."""
        is_greeting = self._replies == 1 and bool(self.call.greeting)
        is_deciding = self._is_replying and self._clock() < self._speaks_since + LEAD_IN_SECONDS
        if is_deciding and not is_greeting and self._takes_secrets():
            return True
        return bool(self.call.thread.running_tools)

    def _follow_hold(self) -> None:
        """Nothing is said to a caller who cannot hear. A reply that hold cuts off comes again."""
        engine = self.call.engine
        if self._line.is_held or self._is_transferring:
            self._owes_reply |= self._is_replying and not self._is_leaving
            engine.interrupt()
        elif self._owes_reply:
            self._owes_reply = False
            has_spoken = any(message.role == "user" for message in self.call.thread.messages)
            if self.call.greeting and not has_spoken:
                engine.recite(self.call.greeting)
            else:
                engine.answer_when_free()

    async def _carry(self) -> None:
        self._line.on_key, self._line.on_hold = self._press, self._follow_hold
        try:
            await self._line.run()
        except* LineFault as faults:
            logger.warning("Ending a phone call: %s.", faults.exceptions[0])
        finally:
            self._keypad.close()

    async def _listen(self) -> None:
        while True:
            audio = await self._line.inbox.get()
            is_muted = self._is_leaving or self._keypad.is_private
            await self.call.hear(
                AudioSegment.silence(audio.seconds, audio.rate) if is_muted else audio
            )

    def _press(self, key: str) -> None:
        if not self._is_leaving:
            self._keypad.press(key)

    def _tell(self, text: str) -> None:
        if not self._is_leaving:
            self._add(Message.of("user", text))
            self.call.engine.answer_when_free()

    def _add(self, message: Message) -> None:
        try:
            self.call.commands.add(message)
        except ApiError as error:
            logger.warning("Ending a phone call: %s", error)
            self.call.hang_up("failed")

    async def _obey(self, note: str) -> None:
        """Until the agent has left the call."""
        if note:
            self._tell(note)
        while not await self._carry_out(await self._orders.get()):
            pass

    def _our_calls(self, response: Json) -> list[Json]:
        """A transfer comes first, since it gives the caller more than a hang-up."""
        items = (item for item in response["output"] if item["type"] == "function_call")
        ours = (item for item in items if self._controls.offers(item["name"]))
        return sorted(ours, key=lambda item: item["name"] != TRANSFER_CALL)

    async def _carry_out(self, response: Json) -> bool:
        def answer(item: Json, output: str, *, is_error: bool = False) -> None:
            self._add(
                Message("tool", (ToolResult(item["call_id"], output, is_error),), name=item["name"])
            )

        (item, *others), said = self._our_calls(response), self._since_the_caller()
        for other in others:
            answer(other, "Only one of these is done at a time, so this was not.")
        try:
            order = self._controls.read(item["name"], item["arguments"])
            self._check_other_tools(said)
        except ApiError as error:
            answer(item, str(error), is_error=True)
            self.call.engine.answer_when_free()
            return False
        has_just_spoken = bool(said and said[0].text)
        if response["status"] != "cancelled" and order.last_words and not has_just_spoken:
            response = await self._say(order.last_words)
        if response["status"] == "cancelled":
            answer(item, "The caller spoke up, so this was not done.")
            return False
        answer(item, f"Calling {order.name}." if order.name else "The call is over.")
        return await self._leave(order)

    def _since_the_caller(self) -> list[Message]:
        """The agent's words and its tools' results, newest first."""
        latest = takewhile(
            lambda message: message.role != "user", reversed(self.call.thread.messages)
        )
        return [message for message in latest if message.text or message.tool_result]

    def _check_other_tools(self, said: list[Message]) -> None:
        """A model may hang up in the same breath as it books, and so never see that fail."""
        unseen = takewhile(
            lambda m: m.tool_result and not self._controls.offers(m.name or ""), said
        )
        results = filter(None, (message.tool_result for message in unseen))
        if any(result.is_error for result in results):
            raise ApiError("tool_failed", "Another tool failed. Tell the caller first.")

    async def _leave(self, order: Order) -> bool:
        self._is_leaving = True
        await self._line.drain()
        if order.name:
            self._is_transferring = True
            if why := await self._line.transfer(self._controls.targets[order.name]):
                self._is_leaving = self._is_transferring = False
                self._tell(transfer_failure(why))
        return self._is_leaving

    async def _say(self, words: str) -> Json:
        """The response, once it has been heard or cut off."""
        self.call.engine.recite(words)
        self._recital = asyncio.Future()
        return await self._recital

    async def _watch_length(self, seconds: float) -> None:
        closing = min(TIME_UP_SECONDS, seconds / 2)
        await asyncio.sleep(seconds - closing)
        self._is_leaving = True
        with suppress(TimeoutError):
            async with asyncio.timeout(closing * 0.95):
                if self._agent.time_up_phrase:
                    await self._say(self._agent.time_up_phrase)
                await self._line.drain()
        self.call.hang_up("expired")

    async def _watch_media(self, seconds: float) -> None:
        line, clock = self._line, asyncio.get_running_loop().time
        line.alive_at = clock()
        while (left := line.alive_at + seconds - clock()) > 0 or line.is_held or self._is_leaving:
            await asyncio.sleep(left if left > 0 else seconds)
        logger.warning("Ending a phone call: no audio has come for %g s.", seconds)
