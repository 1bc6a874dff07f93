"""The command, its settings and the files that operators write."""

import os
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from antiphon_gateway.assistant import assistant
from antiphon_gateway.banner import banner
from antiphon_gateway.cli import cli
from antiphon_gateway.gateway import Gateway
from antiphon_gateway.settings import load_settings


def error_from(*arguments):
    result = CliRunner().invoke(cli, ["serve", "--port", "0", *arguments])
    assert result.exit_code == 1
    [line] = result.output.splitlines()
    return line


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in error_from("--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--engine", "steam"], "engine is invalid"),
        (["--llm-base-url", "http://127.0.0.1:1"], "also name the model"),
        (["--database-url", "nonsense"], "database URL"),
        (["missing.py"], "no file missing.py"),
    ],
)
def test_a_bad_setting_is_one_line(arguments, words):
    assert words in error_from(*arguments)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("opnai:x", "Did you mean 'openai'"),
        ("openai:x", "OPENAI_API_KEY"),
        ("compatible:x", "base-url"),
    ],
)
def test_a_bad_model_name_is_one_line(name, words, caplog):
    assert CliRunner().invoke(cli, ["serve", "--port", "0", "--llm", name]).exit_code == 1
    [line] = caplog.text.splitlines()
    assert words in line


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.yaml", "agents:\n  a:\n    greting: Hi\n", "agents.a.greting"),
        ("a.yaml", "agents:\n  a:\n\tgreeting: Hi\n", "line 3"),
        ("a.yaml", "agents:\n  a:\n  a:\n", "a is given twice"),
        ("a.yaml", "agents:\n  a:\n    tools: [price]\n", "tools.py:function"),
        ("a.yaml", "", "agents"),
        ("faulty.py", "x = 1\nx / 0\n", "line 2: ZeroDivisionError"),
        ("empty.py", "", "defines no agent"),
    ],
)
def test_a_bad_app_file_is_one_line(name, text, words):
    Path(name).write_text(text)
    assert words in error_from(name)


def test_flags_outrank_the_environment_which_outranks_the_env_file():
    lines = 'ANTIPHON_HOST=file\r\nANTIPHON_PORT=1\r\nexport ANTIPHON_API_KEY = "a$b#c"\r\n'
    Path(".env").write_text(f"ANTIPHON_LLM=local:x\r\n{lines}", "utf-8-sig")
    os.environ.update(ANTIPHON_HOST="environment", ANTIPHON_PORT="2")
    settings = load_settings(port=3)
    assert (settings.llm, settings.host, settings.port) == ("local:x", "environment", 3)
    assert settings.api_key.get_secret_value() == "a$b#c"


def test_the_banner_names_the_model_and_the_way_to_a_better_one():
    gateway = Gateway([assistant], load_settings())
    text = banner(gateway, 8000)
    assert f"http://127.0.0.1:8000/#key={gateway.api_key}" in text
    assert "small starter model" in text and "--llm" in text
    os.environ.update(OPENAI_API_KEY="sk-test", ANTIPHON_API_KEY="operators-own")
    text = banner(Gateway([assistant], load_settings()), 8000)
    assert "on openai:" in text
    assert "starter" not in text and "operators-own" not in text
