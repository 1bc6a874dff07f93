"""A gateway with every kind of phone line."""

from contextlib import asynccontextmanager

from antiphon_agents import Agent

from ..bridged import open_bridge, stored
from ..fake_model import FakeModel
from ..servers import open_gateway, until
from .carriers import configure_carriers

LINES = {
    "sip_listen": "0",
    "sip_allow": "127.0.0.1",
    "audiosocket_listen": "0",
    "audiosocket_allow": "127.0.0.0/8",
}


@asynccontextmanager
async def open_office(*answers, engine="cascade", settings=None, others=(), **agent_options):
    """Yields the gateway's client. What the model or upstream was sent is in its `far_end`."""
    configure_carriers()
    settings, agent_options = LINES | (settings or {}), {"greeting": "Hello there."} | agent_options
    if engine == "bridge":
        async with open_bridge(*answers, settings=settings, **agent_options) as (client, upstream):
            client.far_end = upstream
            await client.gateway.ready()
            yield client
    else:
        model = FakeModel(*answers)
        agent = Agent("helper", model=model, **agent_options)
        async with open_gateway(agent, *others, **settings) as client:
            client.far_end = model
            await client.gateway.ready()
            yield client


async def latest_thread(client):
    async def newest():
        return (await client.request("GET", "/api/v1/threads")).json()["data"]

    await until(newest)
    return await client.gateway.runtime.threads.open((await newest())[0]["id"])


async def greeted(phone):
    """The call's thread, once its greeting is over."""
    thread = await latest_thread(phone.client)
    await until(lambda: stored(thread) and not _is_speaking(phone.client, thread))
    return thread


async def said(thread, text):
    await until(lambda: ("assistant", text) in stored(thread))


async def heard(phone, thread, text):
    """On the bridge, words are in the thread before they have been played."""
    await said(thread, text)
    await until(lambda: not _is_speaking(phone.client, thread))


def _is_speaking(client, thread):
    calls = client.gateway.call_registry.calls.values()
    return any(call.engine.reply for call in calls if call.engine._thread is thread)


def calls_in_progress(client):
    return sum(call.has_begun.is_set() for call in client.gateway.call_registry.calls.values())
