"""A client that reconnects and sends its items again, as LiveKit does every 20 minutes."""

from __future__ import annotations

import logging
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as sa

from antiphon_agents import StorageError
from antiphon_agents.storage.sql import messages

from ..auth import Grant
from ..errors import Json
from ..realtime.call import Call
from ..realtime.commands import Replay
from ..tables import calls
from ..transports.websocket import WebSocketLink
from .admission import RESUME_SECONDS, Arrival, admit
from .log import IS_LIVE
from .record import CallRecord

if TYPE_CHECKING:
    from ..gateway import Gateway

logger = logging.getLogger(__name__)


async def hold_with_replay(
    gateway: Gateway, call: Call, link: WebSocketLink, grant: Grant, asked: Json, arrival: Arrival
) -> None:
    """For a call on a new thread. If it replays another call's items, it moves to that thread."""
    call.commands.find_replayed = partial(_call_with_item, gateway, call.agent.name)
    try:
        await gateway.call_registry.hold(call, link.serve(call))
    except Replay as replay:
        await gateway.eraser.discard_unused(call.thread.id)
        await gateway.call_registry.end(replay.earlier, "resumed")
        arrival = replace(arrival, thread_id=replay.earlier.thread_id)
        moved = (await admit(gateway, grant, asked, arrival))(link)
        moved.take_over(call, replay.event)
        await gateway.call_registry.hold(moved, link.serve(moved))


async def _call_with_item(gateway: Gateway, agent: str, item_id: str) -> CallRecord | None:
    """The recent call in which the agent said it. Its id is as hard to guess as a resume key."""
    since = time.time() - RESUME_SECONDS
    is_recent = (calls.c.created_at > since - gateway.settings.longest_call_minutes * 60) & (
        IS_LIVE | (calls.c.seen_at > since)
    )
    has_item = sa.exists().where(
        messages.c.thread_id == calls.c.thread_id, messages.c.id == item_id
    )
    try:
        found = await gateway.call_log.page(1, None, is_recent, has_item, agent=agent)
        for earlier in found:
            item = (await gateway.runtime.threads.open(earlier.thread_id)).find(item_id)
            if item and item.role == "assistant" and item.name:  # a client's own has no name
                return earlier
    except StorageError as error:
        logger.warning("A call that may be a replay goes on as a new one. %s", error)
    return None
