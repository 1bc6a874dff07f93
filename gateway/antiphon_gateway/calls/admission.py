"""From a credential and a wish for a session to a call: with which agent, and on which thread."""

from __future__ import annotations

import asyncio
import hmac
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from antiphon_agents import Agent, AntiphonError, ConfigError, Thread
from antiphon_agents.upkeep import prepare

from ..auth import Grant
from ..errors import ApiError, Json, as_api_error, validate
from ..keys import digest_of
from ..monitoring.calls import Monitor
from ..monitoring.logs import current_call
from ..realtime.call import Call
from ..realtime.link import Link
from ..realtime.session import Rules
from ..realtime.shapes import Additions
from .given_state import give_state
from .public import DAY_SECONDS, seconds_allowed
from .record import CallRecord, Transport

if TYPE_CHECKING:
    from ..gateway import Gateway

RESUME_SECONDS = 120
SETUP_SECONDS = 30
LOGGING_SECONDS = 1
"""A call waits this long to be in the log, where other replicas find it, and then goes ahead."""


@dataclass(frozen=True)
class Arrival:
    transport: Transport
    address: str = ""
    resume_key: str | None = None
    promise: str = ""
    """The name under which a place was kept for it."""
    thread_id: str | None = None
    """That of the call whose items it has replayed."""


async def admit(
    gateway: Gateway, grant: Grant, asked: Json, arrival: Arrival
) -> Callable[[Link], Call]:
    """The result opens the call, which the registry has to hold from then on."""
    rules, key = await gateway.rules(grant, asked.get("model")), arrival.resume_key
    thread_id = arrival.thread_id or _thread_wanted(grant, asked)
    async with gateway.capacity.turn_of(key):
        earlier = await _call_to_resume(gateway, grant, rules.agent, thread_id, key)
        if not arrival.thread_id:  # which has been let in already
            gateway.capacity.check(rules.agent, key if earlier else None, promise=arrival.promise)
        with gateway.capacity.holding_place(rules.agent, arrival.promise):
            if earlier:  # we may not have noticed yet that its caller has gone
                await gateway.call_registry.end(earlier, "resumed")
            gateway.runtime.activate()
            thread = await rules.agent.thread(earlier.thread_id if earlier else thread_id)
            record = _new_record(gateway, grant, rules.agent, thread, arrival, earlier)
            return await _prepare(gateway, grant, rules, asked, thread, record)


def _thread_wanted(grant: Grant, asked: Json) -> str | None:
    additions = validate(Additions, asked.get("antiphon") or {}, "session", "antiphon")
    if not grant.is_operator and additions.thread_id not in (None, grant.thread_id):
        message = "A client secret reaches only the thread that it was minted for."
        raise ApiError("insufficient_permissions", message, "antiphon.thread_id", 403)
    return additions.thread_id or grant.thread_id


async def _prepare(
    gateway: Gateway, grant: Grant, rules: Rules, asked: Json, thread: Thread, record: CallRecord
) -> Callable[[Link], Call]:
    if record.transport == "phone":
        rules = replace(rules, is_operator=True, is_our_own=True)
    minted = rules.for_operator.update(rules.first_session(thread.id), grant.session)
    session, agent, failure = rules.update(minted, asked), rules.agent, None
    current_call.set(record.id)
    if record.visitor:
        await _log_visit(gateway, record, agent)
    logged = gateway.call_registry.log(record, thread)
    try:
        await asyncio.wait([logged], timeout=LOGGING_SECONDS)
        give_state(thread, grant.state, grant.id, is_resumption=record.is_resumption)
        failure = await _set_up(agent, thread)
    except BaseException:
        gateway.call_registry.note_failure(record, logged)
        raise

    def open_call(link: Link) -> Call:
        engine = partial(gateway.engines.create, agent, thread, link.pace)
        call = Call(rules, session, thread, link, engine, record, gateway.settings)
        call.setup_failure = failure
        gateway.call_registry.add(call, logged)
        gateway.detached_calls.start(Monitor(call, gateway.settings).follow())
        return call

    return open_call


async def _set_up(agent: Agent, thread: Thread) -> ApiError | None:
    """A call opens even if this fails, so that the caller hears the apology."""
    try:
        async with asyncio.timeout(SETUP_SECONDS):
            await prepare(agent, thread)
        thread.check_state()
    except TimeoutError:
        return as_api_error(ConfigError(f"The setup of {agent.name} took over {SETUP_SECONDS} s."))
    except AntiphonError as error:
        return as_api_error(ConfigError(error))
    return None


async def _call_to_resume(
    gateway: Gateway, grant: Grant, agent: Agent, thread_id: str | None, key: str | None
) -> CallRecord | None:
    if not key:
        return None
    match = {"agent": agent.name, "resume_digest": digest_of(key)}
    for logged in await gateway.call_log.page(1, None, **match):
        earlier = gateway.call_registry.latest(logged)
        if earlier.outcome in ("hung_up", "expired") or earlier.expires_at < time.time() + 1:
            raise ApiError("call_ended", "That call has ended.", "resume", 410)
        is_recent = not earlier.outcome or earlier.seen_at > time.time() - RESUME_SECONDS
        is_theirs = thread_id in (None, earlier.thread_id) and (
            earlier.visitor or not grant.is_public
        )
        if is_recent and is_theirs:
            return earlier
    return None


def _new_record(
    gateway: Gateway,
    grant: Grant,
    agent: Agent,
    thread: Thread,
    arrival: Arrival,
    earlier: CallRecord | None,
) -> CallRecord:
    now = time.time()
    first_at = earlier.first_at if earlier else now
    visitor = hmac.digest(gateway.api_key.encode(), arrival.address.encode(), "sha256").hex()[:32]
    return CallRecord(
        agent=agent.name,
        thread_id=thread.id,
        transport=arrival.transport,
        replica=gateway.replicas.id,
        visitor=visitor if grant.is_public else None,
        resume_digest=arrival.resume_key and digest_of(arrival.resume_key),
        credential=grant.id,
        first_at=first_at,
        created_at=now,
        expires_at=first_at + gateway.settings.longest_call_minutes * 60,
        recorded_until=now + agent.recording_days * DAY_SECONDS if agent.record_calls else None,
    )


async def _log_visit(gateway: Gateway, record: CallRecord, agent: Agent) -> None:
    """A visitor's limits are counted in the log, so only their call needs the database."""
    if not agent.public:
        raise ApiError("invalid_api_key", "This agent is no longer public.", status=401)
    async with gateway.call_log.database.transaction() as connection:
        seconds = await seconds_allowed(agent.public, record, connection)
        record.expires_at = min(record.expires_at, record.created_at + seconds)
        await gateway.call_log.add(record, connection)
