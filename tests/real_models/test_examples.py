"""Each example, as a user with no provider key runs it."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from antiphon_agents import load_agents
from tests.support.servers import Client, until

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(*arguments, typed=""):
    return subprocess.check_output([sys.executable, *arguments], input=typed, text=True)


def test_extract():
    assert output_of(EXAMPLES / "extract.py") == "name='Ada' guests=4\n"


def test_review():
    events, _, apology = output_of(EXAMPLES / "review.py").partition(" complete\n")
    assert events.count("step_complete") == 2
    assert len(apology.split()) > 3


def test_support_in_the_terminal():
    command = ["-m", "antiphon_gateway", "chat", EXAMPLES / "support.py"]
    assert "Friday" in output_of(*command, typed="Where is order 42?\n")


async def test_the_yaml_app():
    desk = load_agents(EXAMPLES / "antiphon.yaml")["desk"]
    reply = await desk.run("Can you recommend a tea? I like smoky flavours.")
    [result] = [message for message in reply.thread.messages if message.tool_result]
    assert (result.name, result.tool_result.is_error) == ("recommend_tea", False)


async def test_worker(served):
    async def count():
        body = {"type": "word_count", "inputs": {"text": "one two three"}}
        response = await Client(served.url).request("POST", "/api/v1/tasks", served.key, json=body)
        return response.json().get("outputs")

    command = [sys.executable, EXAMPLES / "worker.py", served.url]
    variables = os.environ | {"ANTIPHON_API_KEY": served.key}
    worker = await asyncio.create_subprocess_exec(*command, env=variables)
    try:
        await until(count)
        assert await count() == {"words": 3}
    finally:
        worker.terminate()
        await worker.wait()


@pytest.mark.slow
def test_symposium():
    command = ["-m", "antiphon_gateway", "consult", "What is 6 times 7?", "--json"]
    result = json.loads(output_of(*command, "--symposium", EXAMPLES / "symposium.yaml"))
    assert len(result["initial_writeups"]) == 3 and result["spoken"]


@pytest.mark.slow
def test_the_starter_app_passes_its_own_scenarios():
    output_of("-m", "antiphon_gateway", "init")
    assert output_of("-m", "antiphon_gateway", "test").endswith("2 passed, 0 failed.\n")
