"""The operator's code fails alone, and keeps the details of its failure to itself."""

import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Annotated

import anyio.to_thread
import pydantic
import pytest

from antiphon_agents import (
    Agent,
    ConfigError,
    Image,
    InputError,
    ModelError,
    Step,
    StorageError,
    Task,
    ToolError,
    Workflow,
    thread_pool,
    tool,
)
from antiphon_agents.calling import call_anything
from antiphon_agents.errors import BusyError
from antiphon_agents.tasks.performing import perform
from antiphon_agents.tools.web import Web
from antiphon_agents.tools.webhook import webhook
from tests.support.fake_model import FakeModel, calls
from tests.support.servers import until

from .test_tools import results_of

SECRET = "postgresql://shop:hunter2@db/shop"
FAILED = ["The tool failed."]


class Unusual(BaseException):
    pass


def group(text):
    return BaseExceptionGroup("several", [SystemExit(text), asyncio.CancelledError()])


def plain(error):
    def fail(_=None):
        raise error

    return fail


def awaited(error):
    async def fail(_=None):
        await asyncio.sleep(0)
        raise error

    return fail


def in_a_task(error):
    async def fail(_=None):
        await asyncio.gather(awaited(error)())

    return fail


def as_a_tool(fail):
    return tool(name="fail")(lambda: fail())


KINDS = [SystemExit, KeyboardInterrupt, asyncio.CancelledError, GeneratorExit, Unusual, group]
each_kind = pytest.mark.parametrize("kind", [*KINDS, StopIteration, RuntimeError])
each_way = pytest.mark.parametrize("way", [plain, awaited, in_a_task])


@each_way
@each_kind
async def test_a_tool_a_handler_and_a_setup_fail_alone(way, kind, caplog):
    assert await results_of(as_a_tool(way(kind(SECRET))), calls("fail")) == FAILED
    assert "The tool fail failed" in caplog.text

    agent = Agent("a", model=FakeModel())
    agent.handles("work")(way(kind(SECRET)))
    *_, last = [event async for event in perform(agent, Task("work"))]
    assert last["error"] == {"code": "task_failed", "message": "a failed; see the log."}

    agent.setup = way(kind(SECRET))
    with pytest.raises(ConfigError, match=r"^The setup of a failed; see the log\.$"):
        await agent.run("Go")


@each_kind
async def test_a_workflow_outlives_its_tools_and_listeners(kind):
    model, tools = FakeModel(calls("fail"), "Done."), [as_a_tool(awaited(kind(SECRET)))]
    workflow = Workflow("w", [Step("s", "Go")], tools=tools, model=model)
    workflow.subscribe(plain(kind(SECRET)))
    assert [result.error for result in await workflow.run()] == [*FAILED, None]


@pytest.mark.parametrize("kind", [SystemExit, TypeError])
@pytest.mark.parametrize("confirm", [False, True])
async def test_a_validator_that_breaks_fails_its_tool(kind, confirm):
    @tool(confirm=confirm)
    def pay(euros: Annotated[int, pydantic.AfterValidator(plain(kind(SECRET)))]): ...

    assert await results_of(pay, calls("pay", euros=1)) == FAILED


async def test_a_result_that_exits_while_it_is_read_fails_its_tool():
    def rows():
        yield sys.exit(SECRET)

    assert await results_of(rows, calls("rows")) == FAILED


async def test_a_tool_that_cancels_its_own_task_fails():
    async def leave():
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    assert await results_of(leave, calls("leave")) == FAILED


@pytest.mark.virtual_time
async def test_a_real_cancellation_still_cancels():
    async def wait():
        try:
            await asyncio.sleep(60)
        finally:
            ended.set()

    ended, task = asyncio.Event(), asyncio.create_task(call_anything(wait))
    await asyncio.sleep(1)
    task.cancel()
    async with asyncio.timeout(1):
        await ended.wait()
        await asyncio.wait([task])
    assert task.cancelled()


@pytest.mark.virtual_time
async def test_a_tool_that_ignores_its_time_out_is_left_behind():
    @tool(timeout=5)
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(60)
        await asyncio.sleep(60)

    assert await results_of(stubborn, calls("stubborn")) == ["The tool gave no answer in 5 s."]


@pytest.mark.parametrize("kind", [OSError, ConfigError, InputError, ModelError, StorageError])
async def test_an_errors_text_goes_to_the_log_and_not_to_the_model(kind, caplog):
    assert await results_of(as_a_tool(plain(kind(SECRET))), calls("fail")) == FAILED
    assert SECRET in caplog.text


async def test_an_error_that_is_returned_is_as_private_as_one_that_is_raised(caplog):
    async def search():
        failed = asyncio.Future()
        failed.set_exception(OSError(SECRET))
        return [1, OSError(SECRET), {"task": failed}, ToolError("No room.")]

    shown = '[1,"The tool failed.",{"task":"The tool failed."},"No room."]'
    assert await results_of(search, calls("search")) == [shown]
    assert SECRET in caplog.text


async def test_a_tool_errors_text_reaches_the_model():
    assert await results_of(as_a_tool(plain(ToolError("No room."))), calls("fail")) == ["No room."]


async def test_an_agent_or_a_workflow_that_is_a_tool_keeps_its_failure_to_itself(caplog):
    broken = FakeModel(ModelError(SECRET))
    assert await results_of(Agent("b", model=broken), calls("ask_b", request="Go")) == FAILED
    workflow = Workflow("w", [Step("s", "Go")], model=broken)
    assert await results_of(workflow, calls("w", input="Go")) == FAILED
    assert f"w stopped at s: {SECRET}" in caplog.text


async def test_the_operators_urls_stay_from_the_model_but_its_own_are_explained():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/hunter2"
        assert await results_of(webhook(url, name="hook"), calls("hook")) == FAILED
        assert await results_of(Web(url).web_search, calls("web_search", query="a")) == FAILED
        assert await results_of(as_a_tool(lambda: Image(url)), calls("fail")) == FAILED
        [refusal] = await results_of(Web().fetch_page, calls("fetch_page", url=url))
    assert "is a private address" in refusal


async def test_hundreds_of_blocked_tools_hold_up_nothing_else():
    def block():
        blocked.append(True)
        release.wait()

    blocked, release = [], threading.Event()
    waiting = asyncio.gather(*(call_anything(block) for _ in range(400)))
    try:
        await until(lambda: len(blocked) == 400)
        async with asyncio.timeout(10):
            assert await anyio.to_thread.run_sync(int, "1") == await asyncio.to_thread(int, "1")
            assert await results_of(as_a_tool(lambda: "Quick."), calls("fail")) == ["Quick."]
    finally:
        release.set()
        await waiting


async def test_a_plain_function_sees_context_variables():
    customer = ContextVar("customer")
    customer.set("Ada")
    assert await call_anything(customer.get) == "Ada"


def test_a_full_pool_refuses_work_and_reuses_a_thread_that_comes_free():
    pool, release = thread_pool.DaemonThreadPool(most_threads=1), threading.Event()
    first = pool.submit(lambda: release.wait() and threading.get_ident())
    with pytest.raises(BusyError):
        pool.submit(int)
    release.set()
    assert first.result() == pool.submit(threading.get_ident).result()


def test_a_hung_tool_lets_the_process_exit():
    program = """
import asyncio, threading
from antiphon_agents.calling import call_anything

async def main():
    began = threading.Event()
    hung = asyncio.create_task(call_anything(lambda: began.set() or threading.Event().wait()))
    await asyncio.to_thread(began.wait)

asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


async def test_a_logger_that_exits_ends_nothing(caplog):
    agent = Agent("a", model=FakeModel(), logger=plain(SystemExit(SECRET)))
    assert (await agent.run("Go")).text == "Fine." and "The logger of a failed" in caplog.text
