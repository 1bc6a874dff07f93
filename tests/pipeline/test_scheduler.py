import asyncio
import threading

import pytest

from antiphon_pipeline.inference.scheduler import Scheduler
from antiphon_pipeline.inference.workload import FIRST_TURN_SECONDS, Workload
from antiphon_pipeline.speech.whole import BEHIND_CALLS_SECONDS


async def test_work_runs_in_the_order_that_it_is_due_and_stale_work_never_runs():
    scheduler, ran, may_end = Scheduler(1), [], threading.Event()
    running = asyncio.create_task(scheduler.run(lambda _: may_end.wait(), 0))
    jobs = {
        due: asyncio.create_task(scheduler.run(lambda _, due=due: ran.append(due), due))
        for due in (3, 1, 2)
    }
    await asyncio.sleep(0)
    jobs.pop(2).cancel()
    may_end.set()
    await asyncio.gather(running, *jobs.values())
    assert ran == [1, 3]


async def test_a_running_job_learns_that_it_is_stale_and_a_failure_stops_no_other():
    scheduler = Scheduler(1)
    running = asyncio.create_task(scheduler.run(lambda stale: stale.wait(), 0))
    await asyncio.sleep(0)
    running.cancel()
    with pytest.raises(ZeroDivisionError):
        await scheduler.run(lambda _: 1 / 0, 0)
    assert await scheduler.run(lambda _: "next", 0) == "next"


async def test_the_last_worker_is_kept_for_work_that_is_due():
    scheduler, ran, may_end = Scheduler(2), [], threading.Event()
    later = asyncio.get_running_loop().time() + 1000
    first = asyncio.create_task(scheduler.run(lambda _: may_end.wait(), later))
    second = asyncio.create_task(scheduler.run(lambda _: ran.append("later"), later))
    await asyncio.sleep(0)
    await scheduler.run(lambda _: ran.append("now"), 0)
    assert ran == ["now"]
    may_end.set()
    await asyncio.gather(first, second)
    assert ran == ["now", "later"]


def test_a_call_counts_the_same_at_every_age_and_a_silent_one_less_and_less():
    now = 0
    workload = Workload(2, lambda: now)
    workload.note_job(0.5, gives_way=False)
    now = 1000
    one_call = workload.expected([0])
    assert one_call == pytest.approx(0.1) and workload.expected([100]) < 0.001
    for age in range(60):
        now += 1
        if age > FIRST_TURN_SECONDS and age % 5 in (1, 3):
            workload.note_job(0.5, gives_way=False)
        assert workload.expected([age]) == pytest.approx(one_call, rel=0.3)


async def test_a_file_takes_no_room_from_calls():
    scheduler = Scheduler(1)
    await scheduler.run(lambda _: None, asyncio.get_running_loop().time() + BEHIND_CALLS_SECONDS)
    assert scheduler.workload.recent > 0 == scheduler.workload.expected([0])
