"""DBOS, which decides when each consultation runs, and starts it again after a crash.

Only its blocking interface is used, from threads. Its async one would take over the event loop's
default executor, where aiortc encodes audio.
"""

import asyncio
import concurrent.futures
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, ClassVar, TypeVar

import anyio.to_thread
from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_errors
from sqlalchemy.exc import SQLAlchemyError

from antiphon_agents import ConfigError, StorageError
from antiphon_agents.errors import first_line

from ..settings import Settings

NAME = "antiphon_consultations"
VERSION = "1"
"""DBOS resumes only the workflows of its own version, so this stays the same in every release."""
POLL_SECONDS = 0.5

T = TypeVar("T")
Work = Callable[[str], Coroutine[Any, Any, None]]


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A deleted thread can take a workflow with it before DBOS has noted that it ended."""
    return not (record.exc_info and record.exc_info[0] is dbos_errors.DBOSNonExistentWorkflowError)


# With a handler there, DBOS adds none of its own, and its lines go through our log.
logging.getLogger("dbos").addHandler(logging.NullHandler())
logging.getLogger("dbos").addFilter(_is_worth_logging)


class DurableQueue:
    _open: ClassVar["DurableQueue | None"] = None

    def __init__(self, work: Work) -> None:
        """`work` takes a consultation's id. If it is cancelled, the next start resumes it."""
        self._work, self._loop = work, asyncio.get_running_loop()

    async def open(self, database_url: str, settings: Settings, replica: str) -> None:
        if DurableQueue._open:
            raise ConfigError(
                "Only one gateway in a process can have agents with a symposium or research."
            )
        DurableQueue._open = self
        config = DBOSConfig(
            name="antiphon",
            system_database_url=database_url,
            application_version=VERSION,
            executor_id=replica,
            sys_db_pool_size=5,
            log_level="ERROR",
        )
        at_once = settings.consultations

        def launch() -> None:
            DBOS(config=config)
            if not settings.run_consultations:
                DBOS.listen_queues([])
            DBOS.launch()
            DBOS.register_queue(
                NAME,
                global_concurrency=at_once,
                partition_concurrency=min(at_once, settings.consultations_per_caller),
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

    async def unfinished(self) -> dict[str, str | None]:
        """Their ids, each with the replica that is working on it."""
        listing = partial(
            DBOS.list_workflows, status=["ENQUEUED", "PENDING"], load_input=False, load_output=False
        )
        return {
            each.workflow_id: each.executor_id if each.status == "PENDING" else None
            for each in await _in_thread(listing)
        }

    async def take_from(self, replica: str) -> None:
        """Put what it was working on back in the queue. DBOS does not notice a death itself."""
        await _in_thread(partial(DBOS.recover_workflows, [replica]))

    async def delete(self, consultation_ids: list[str]) -> None:
        await _in_thread(partial(DBOS.delete_workflows, consultation_ids))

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


async def _in_thread(action: Callable[[], T]) -> T:
    try:
        return await anyio.to_thread.run_sync(action)
    except SQLAlchemyError as error:
        raise StorageError(f"The queue of consultations failed: {first_line(error)}.") from error
