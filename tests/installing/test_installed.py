"""The installed command, outside the checkout and beside OpenAI's Agents SDK."""

import os
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from antiphon_gateway.web import STATIC
from tests.support.process import serve_command
from tests.support.servers import Client

from .steps import PROJECT, QUESTION, check_it_answers_aloud

NEEDS_OF_EXTRAS = {
    "microphone": ("talk", {}),
    "nia": ("serve researcher.yaml", {"NIA_API_KEY": "key", "NIA_BASE_URL": "{url}"}),
    "telemetry": ("serve", {"OTEL_EXPORTER_OTLP_ENDPOINT": "{url}"}),
}


def run(*command, status=0, **variables):
    environment = os.environ | {"ANTIPHON_PORT": "0"} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_it_lives_beside_the_agents_sdk(installed):
    run(installed / "pip", "check")
    script = (
        "import agents.realtime, antiphon_agents, antiphon_gateway\n"
        "for module in agents, antiphon_agents, antiphon_gateway: print(module.__file__)"
    )
    files = run(installed / "python", "-c", script).stdout.splitlines()
    assert [Path(file).is_relative_to(installed.parent) for file in files] == [True] * 3


async def test_it_serves_a_spoken_call_and_the_web_client(installed, tmp_path):
    with serve_command([installed / "antiphon"], tmp_path) as process:
        client = Client(process.url)
        asked = {"input": QUESTION, "model": "tts", "voice": "alloy", "response_format": "pcm"}
        question = await client.request("POST", "/v1/audio/speech", process.key, json=asked)
        await check_it_answers_aloud(process, question.raise_for_status().content)

        files = [file.relative_to(STATIC) for file in Path(STATIC).rglob("*.*")]
        assert files
        for path in ["/", *(f"/static/{file.as_posix()}" for file in files)]:
            (await client.request("GET", path, None)).raise_for_status()


async def test_init_writes_an_application_that_it_serves(installed, tmp_path):
    run(installed / "antiphon", "init", "shop")
    with serve_command([installed / "antiphon"], tmp_path / "shop", "antiphon.yaml") as process:
        async with Client(process.url).call(process.key) as caller:
            assert "order desk" in await caller.reply()


@pytest.mark.parametrize("extra", NEEDS_OF_EXTRAS)
def test_a_missing_extra_is_named(installed, extra):
    Path("researcher.yaml").write_text("agents: {researcher: {research: true}}")
    command, variables = NEEDS_OF_EXTRAS[extra]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        variables = {name: value.format(url=url) for name, value in variables.items()}
        said = run(installed / "antiphon", *command.split(), status=1, **variables).stderr
    assert f"needs the extra `{extra}`" in said
    assert "Traceback" not in said


def test_no_extra_is_left_out_above():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    assert {*project["optional-dependencies"]} == {*NEEDS_OF_EXTRAS, "dev"}
