"""Which agent answers a phone call, on which thread, and whether there is room for it."""

from __future__ import annotations

import asyncio
import logging
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote

from antiphon_agents import Agent, AntiphonError, ConfigError
from antiphon_agents.messages import new_id
from antiphon_agents.phone import identifies_caller, number_key, plain_number

from ..auth import Grant
from ..calls.admission import Arrival, admit
from ..calls.given_state import give_state
from ..errors import ApiError, Json
from .call import PhoneCall
from .controls import Controls
from .line import Line

if TYPE_CHECKING:
    from ..gateway import Gateway

logger = logging.getLogger(__name__)

GREETING = "Hello, how can I help you?"
STARTING_SECONDS = 4
"""A caller can wait this long for the models, before a carrier gives up on us."""
LONGEST_NUMBER = 80


class Busy(Exception):
    """The call cannot be taken. The reason is in the log."""


@dataclass(frozen=True)
class PendingCall:
    """A call before it has a line. It waits in the database while a carrier connects."""

    agent: str
    thread_id: str
    state: Json
    greeting: str | None = None
    """None is the agent's own."""
    instructions: str = ""
    note: str = ""
    """What the agent is told, and answers, first."""
    id: str = field(default_factory=lambda: new_id("call"))


def number_in(address: str) -> str:
    """A number as it is, or the user in a SIP or tel address."""
    found = re.match(r"(?i)sips?:([^@;]*)[^@]*@|tel:([^;]*)|sips?:", address.strip())
    user = unquote(found[1] or found[2] or "") if found else address
    return plain_number("".join(filter(str.isprintable, user[:LONGEST_NUMBER])))


class PhoneRouter:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway, self.settings = gateway, gateway.settings
        self._agents_by_number: dict[str, Agent] = {}
        self._taken_until: dict[str, float] = {}
        """The lines in use or promised, by their visits."""
        for agent in gateway.agents.values():
            for number in agent.phone_numbers:
                other = self._agents_by_number.setdefault(number_key(number), agent)
                if other is not agent:
                    raise ConfigError(
                        f"{other.name} and {agent.name} both have the number {number}."
                    )

    def visit(self, caller: str, *dialled: str) -> PendingCall:
        """For an incoming call. Of several dialled numbers, the first that an agent has counts."""
        caller, numbers = number_in(caller), [number_in(each) for each in dialled]
        ours = next((n for n in numbers if number_key(n) in self._agents_by_number), numbers[0])
        first = next(iter(self.gateway.agents.values()))
        agent, key = self._agents_by_number.get(number_key(ours), first), number_key(caller)
        resumes = agent.resume_callers and identifies_caller(caller)
        thread_id = f"phone:{agent.name}:{key}" if resumes else new_id("thread")
        return PendingCall(agent.name, thread_id, {"caller_number": caller, "agent_number": ours})

    async def reserve(self, visit: PendingCall, seconds: float) -> None:
        """Keep a line for it. Raises Busy."""
        try:
            await self.gateway.ready(STARTING_SECONDS)
            self.gateway.capacity.promise(visit.id, self.gateway.agents.get(visit.agent), seconds)
        except ApiError as error:
            raise busy(error) from None
        now = asyncio.get_running_loop().time()
        taken = self._taken_until = {k: end for k, end in self._taken_until.items() if end > now}
        if visit.id not in taken and len(taken) >= self.settings.phone_lines:
            self.release(visit)
            raise busy(f"All {self.settings.phone_lines} lines are in use.")
        taken[visit.id] = now + seconds

    def release(self, visit: PendingCall) -> None:
        self._taken_until.pop(visit.id, None)
        self.gateway.capacity.withdraw(visit.id)

    @asynccontextmanager
    async def admit(
        self, visit: PendingCall, line: Line
    ) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Yields what holds the call. Either raises Busy if the agent cannot go on."""
        await self.reserve(visit, math.inf)
        phone = None
        try:
            phone = await self._open(visit, line)
            limits = self.settings.longest_call_minutes * 60, self.settings.media_timeout_seconds
            yield lambda: self.gateway.call_registry.hold(
                phone.call, phone.run(visit.note, *limits)
            )
        except (ApiError, AntiphonError) as error:
            if getattr(error, "code", None) != "session_expired":
                raise busy(error) from None
        finally:
            self.release(visit)
            if phone:
                self.gateway.call_registry.release(phone.call)

    async def note_status(self, visit: PendingCall, status: str) -> None:
        """Of an outbound call."""
        self.gateway.runtime.activate()
        thread = await self.gateway.agents[visit.agent].thread(visit.thread_id)
        if status == "ringing" or thread.writes.revision:  # or else it has been deleted since
            give_state(thread, visit.state, visit.id)
            thread.state["call_status"] = status
            await thread.save()

    async def _open(self, visit: PendingCall, line: Line) -> PhoneCall:
        gateway, grant = self.gateway, Grant(visit.agent, visit.thread_id, visit.state, id=visit.id)
        agent = (await gateway.rules(grant, None)).agent
        controls = Controls(agent, can_end=self._can_end(agent), can_transfer=line.can_transfer)
        audio = {side: {"format": line.encoding.described} for side in ("input", "output")}
        session = {"audio": audio, "tools": controls.tools, "instructions": visit.instructions}
        open_call = await admit(gateway, grant, session, Arrival("phone", promise=visit.id))
        phone = PhoneCall(open_call, line, agent, controls)
        greetings = visit.greeting, phone.call.greeting, GREETING
        phone.call.greeting = next(each for each in greetings if each is not None)
        return phone

    def _can_end(self, agent: Agent) -> bool:
        """The embedded model would need another pass on every turn, and would hang up wrongly."""
        return agent.allow_end_call and (
            self.gateway.engines.is_bridged(agent)
            or not self.gateway.runtime.is_embedded(agent.model_for("tools"))
        )


def busy(reason: object) -> Busy:
    logger.warning("A phone call cannot be taken. %s", reason)
    return Busy(str(reason))
