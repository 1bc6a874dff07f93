"""A secret with which a browser talks to the upstream server itself."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import httpx2

from ..briefing import SessionOverrides
from ..errors import ConfigError, InputError, ModelError, first_line
from ..thread import Thread
from ..tools.handoff import in_charge
from ..upkeep import prepare
from .upstream import DEFAULT_VOICE, Upstream
from .wire import Json, as_upstream_item, behaviour, recent_history, transcription

if TYPE_CHECKING:
    from ..agent import Agent

DEADLINE_SECONDS = 10


@dataclass(frozen=True)
class RealtimeSession:
    value: str = field(repr=False)
    expires_at: int
    session: Json
    thread: Thread
    items: list[Json]
    """The thread so far, for `conversation.item.create`. A secret can hold only system text."""


async def mint(first: Agent, thread: Thread, upstream: Upstream, seconds: int) -> RealtimeSession:
    if not first.allow_direct:
        raise ConfigError(
            f"A direct call shows {first.name}'s instructions, tools and history to the caller. "
            "If that is all right, give it allow_direct=True."
        )
    if not 10 <= seconds <= 7200:
        raise InputError("A secret lasts from 10 to 7200 seconds.")
    await prepare(first, thread)
    await thread.save()
    agent = in_charge(first, thread)
    items = [as_upstream_item(message) for message in recent_history(agent, thread)]
    body = {
        "expires_after": {"anchor": "created_at", "seconds": seconds},
        "session": _session(agent, upstream),
    }
    try:
        async with await asyncio.to_thread(httpx2.AsyncClient, timeout=DEADLINE_SECONDS) as http:
            url = upstream.route("client_secrets")
            response = await http.post(url, json=body, headers=upstream.headers)
        if not response.is_success:
            reason = "" if response.status_code == 401 else upstream.redact(response.text[:300])
            raise ModelError(f"{url.host} refused a secret: {response.status_code} {reason}")
        minted = response.json()
        return RealtimeSession(
            minted["value"], minted["expires_at"], minted["session"], thread, items
        )
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        raise ModelError(f"{upstream.url.host} gave no secret: {first_line(error)}") from error


def _session(agent: Agent, upstream: Upstream) -> Json:
    session = {"type": "realtime", **behaviour(agent, SessionOverrides())}
    session["audio"] = {
        "input": {"transcription": transcription(agent, upstream)},
        "output": {"voice": agent.voice or DEFAULT_VOICE},
    }
    return session | ({"model": model} if (model := upstream.url.params.get("model")) else {})
