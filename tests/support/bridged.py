"""A gateway on the bridge, in front of a scripted upstream."""

import os
from contextlib import asynccontextmanager

from antiphon_agents import Agent

from .servers import KEY, open_gateway, until
from .upstream import UPSTREAM_KEY, open_upstream


@asynccontextmanager
async def open_bridge(*answers, settings=None, **agent_options):
    """Yields the gateway's client and the upstream."""
    os.environ["OPENAI_API_KEY"] = UPSTREAM_KEY
    agent = Agent("helper", "Be brief.", engine="bridge", **agent_options)
    async with (
        open_upstream(*answers) as upstream,
        open_gateway(agent, upstream_url=upstream.url, **settings or {}) as client,
    ):
        yield client, upstream


@asynccontextmanager
async def bridged_call(*answers, **options):
    """Yields the caller, which has its `thread`, and the upstream once it is listening."""
    async with open_bridge(*answers, **options) as (client, upstream):
        await client.gateway.ready()
        thread = await client.gateway.runtime.threads.open("t")
        async with client.call(KEY, "thread_id=t") as caller:
            caller.thread, caller.client = thread, client
            await listening(upstream, 1)
            yield caller, upstream


async def listening(upstream, sessions):
    await until(lambda: len(upstream.sessions) == sessions)
    await until(lambda: len(upstream.session.all("session.update")) > 1)


def stored(thread):
    return [(message.role, message.text) for message in thread.messages if message.text]
