"""DBOS, which decides when each consultation runs, and starts it again after a crash.

Only its blocking interface is used, from threads. Its async one would take over the event loop's
default executor, where aiortc encodes audio.
"""

import asyncio
import concurrent.futures
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar

import anyio.to_thread
from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID
from sqlalchemy.exc import SQLAlchemyError

from antiphon_agents import ConfigError, StorageError
from antiphon_agents.errors import first_line

NAME = "antiphon_consultations"
VERSION = "1"
"""DBOS resumes only the workflows of its own version, so this stays the same in every release."""
POLL_SECONDS = 0.5

Work = Callable[[str], Coroutine[Any, Any, None]]


class DurableQueue:
    _open: ClassVar["DurableQueue | None"] = None

    def __init__(self, work: Work) -> None:
        """`work` takes a consultation's id. If it is cancelled, the next start resumes it."""
        self._work, self._loop = work, asyncio.get_running_loop()

    async def open(self, database_url: str, at_once: int, at_once_per_caller: int) -> None:
        if DurableQueue._open:
            raise ConfigError(
                "Only one gateway in a process can have agents with a symposium or research."
            )
        DurableQueue._open = self
        config = DBOSConfig(
            name="antiphon",
            system_database_url=database_url,
            application_version=VERSION,
            log_level="ERROR",
        )

        def launch() -> None:
            DBOS(config=config)
            DBOS.launch()
            DBOS.register_queue(
                NAME,
                global_concurrency=at_once,
                partition_concurrency=min(at_once, at_once_per_caller),
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update",
            )

        await _in_thread(launch)

    async def add(self, consultation_id: str, caller: str) -> None:
        """Adding one again changes nothing."""

        def enqueue() -> None:
            with SetWorkflowID(consultation_id), SetEnqueueOptions(queue_partition_key=caller):
                DBOS.enqueue_workflow(NAME, _consultation, consultation_id)

        await _in_thread(enqueue)

    async def close(self) -> None:
        if DurableQueue._open is self:
            await _in_thread(DBOS.destroy)
            DurableQueue._open = None


@DBOS.workflow(name="consultation")
def _consultation(consultation_id: str) -> None:
    """It has no DBOS steps, which must come in a fixed order. The journal keeps finished work."""
    queue = DurableQueue._open
    try:
        if queue:
            work = queue._work(consultation_id)
            return asyncio.run_coroutine_threadsafe(work, queue._loop).result()
    except concurrent.futures.CancelledError:
        pass
    raise asyncio.CancelledError  # no Exception, so DBOS records no outcome


async def _in_thread(action: Callable[[], object]) -> None:
    try:
        await anyio.to_thread.run_sync(action)
    except SQLAlchemyError as error:
        raise StorageError(f"The queue of consultations failed: {first_line(error)}.") from error
