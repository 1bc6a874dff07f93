"""A client that reconnects and sends its items again, as LiveKit does every 20 minutes."""

from __future__ import annotations

import asyncio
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
from .record import CallRecord

if TYPE_CHECKING:
    from ..gateway import Gateway

logger = logging.getLogger(__name__)

LOOKS, LOOK_SECONDS = 10, 0.1
"""The client has only just hung up, and the log may not show that yet."""


async def hold_with_replay(
    gateway: Gateway, call: Call, link: WebSocketLink, grant: Grant, asked: Json, arrival: Arrival
) -> None:
    """For a call on a new thread. If it replays another call's items, it moves to that thread."""
    call.commands.find_replayed = partial(_call_with_item, gateway, call.record)
    try:
        await gateway.call_registry.hold(call, link.serve(call))
    except Replay as replay:
        await gateway.eraser.discard_unused(call.thread.id)
        arrival = replace(arrival, thread_id=replay.earlier.thread_id)
        moved = (await admit(gateway, grant, asked, arrival))(link)
        moved.take_over(call, replay.event)
        await gateway.call_registry.hold(moved, link.serve(moved))


async def _call_with_item(gateway: Gateway, new: CallRecord, item_id: str) -> CallRecord | None:
    """The call in which the agent said it, if that had the same credential and has just ended.

    One that goes on is left alone: its items are being copied, as for a second leg.
    """
    since = time.time() - RESUME_SECONDS
    is_recent = calls.c.created_at > since - gateway.settings.longest_call_minutes * 60
    has_item = sa.exists().where(
        messages.c.thread_id == calls.c.thread_id, messages.c.id == item_id
    )
    same = {"agent": new.agent, "credential": new.credential or ""}
    try:
        for _ in range(LOOKS):
            if not (found := await gateway.call_log.page(1, None, is_recent, has_item, **same)):
                break
            if (earlier := gateway.call_registry.latest(found[0])).outcome:
                item = (await gateway.runtime.threads.open(earlier.thread_id)).find(item_id)
                is_ours = item and item.role == "assistant" and item.name  # a client's has no name
                return earlier if is_ours and earlier.seen_at > since else None
            await asyncio.sleep(LOOK_SECONDS)
    except StorageError as error:
        logger.warning("A call that may be a replay goes on as a new one. %s", error)
    return None
