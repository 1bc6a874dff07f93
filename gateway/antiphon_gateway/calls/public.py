"""The limits on visitors who call a public agent. The database holds them across replicas."""

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from antiphon_agents import Public
from antiphon_agents.storage.database import take_turn

from ..errors import ApiError
from ..limits import too_fast
from ..tables import calls
from .log import IS_LIVE
from .record import CallRecord

DAY_SECONDS = 86_400


def too_often() -> ApiError:
    message = "There have been too many calls from here. Try again in a minute."
    return too_fast("calls_per_minute", message, retry_seconds=60)


async def seconds_allowed(public: Public, new: CallRecord, connection: AsyncConnection) -> float:
    """Raises ApiError if there are none. Log the call in the same transaction."""

    async def total(amount: sa.ColumnElement[float], *where: sa.ColumnElement[bool]) -> float:
        query = sa.select(sa.func.sum(amount)).where(calls.c.agent == new.agent, *where)
        return float(await connection.scalar(query) or 0)

    await take_turn(connection, f"visitors of {new.agent}")
    now, theirs, each = new.created_at, calls.c.visitor == new.visitor, sa.literal(1.0)
    if await total(each, theirs, calls.c.created_at > now - 60) >= public.calls_per_minute:
        raise too_often()
    is_replaced = calls.c.resume_digest.is_not_distinct_from(new.resume_digest or "")
    goes_on = IS_LIVE & ~is_replaced & (calls.c.expires_at > now)
    if await total(each, theirs, goes_on) >= public.calls_at_once:
        message = "There is another call from here already. End that one first."
        raise ApiError("too_many_calls", message, status=429)
    # A call in progress counts as if it ran to its limit, so calls at once cannot pass the cap.
    length = sa.case((goes_on, calls.c.expires_at), else_=calls.c.seen_at) - calls.c.created_at
    is_todays = calls.c.created_at >= now - now % DAY_SECONDS
    used = await total(length, is_todays, calls.c.visitor.is_not(None))
    if (left := public.minutes_per_day * 60 - used) < 1:
        message = "This agent has used up its minutes for today."
        raise ApiError("daily_limit_reached", message, status=429)
    return min(left, new.first_at + public.call_minutes * 60 - now)
