"""The work before and after a reply, in text and in calls alike."""

from __future__ import annotations

import logging
from functools import partial
from typing import TYPE_CHECKING

from .calling import call_anything
from .errors import AntiphonError, ConfigError
from .memory import user_context
from .thread import Thread
from .tools.handoff import in_charge

if TYPE_CHECKING:
    from .agent import Agent

logger = logging.getLogger(__name__)


async def prepare(agent: Agent, thread: Thread) -> None:
    """It costs nothing after the first time."""
    await agent.toolbox.connect()
    async with thread.setting_up:
        if not thread.notes.get(key := f"setup:{agent.name}"):
            try:
                await call_anything(agent.setup, thread)
            except AntiphonError:
                raise
            except Exception as error:
                logger.exception("The setup of %s failed", agent.name)
                raise ConfigError(f"The setup of {agent.name} failed; see the log.") from error
            thread.notes[key] = True


def after_reply(first: Agent, thread: Thread) -> None:
    agent = in_charge(first, thread)
    user_context.follow(agent, thread)
    thread.do_later("memory", partial(agent.memory.update, agent, thread))
