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


@pytest.mark.parametrize(
    ("line", "where"),
    [
        ("set SHOP_KEY=hunter2", "line 4"),
        ("SHOP_KEY: hunter2", "line 4"),
        ("hunter2", "line 4"),
        ("hunter2+/a==", "line 4"),
        ('$env:SHOP_KEY="hunter2"', "line 4"),
        ('SHOP_KEY="hunter2', "line 4"),
        ('SHOP_KEY="hunter2\nSHOP_NAME="Tea"', "lines 4 to 5"),
    ],
)
def test_a_line_of_the_env_file_that_cannot_be_used_is_named_but_not_quoted(line, where, caplog):
    Path(".env").write_text(f"ANTIPHON_HOST=file\n\n \n{line}\n# A comment\nANTIPHON_PORT=1\n")
    settings = load_settings()
    [message] = caplog.messages
    assert message.startswith(f"{Path('.env').absolute()}, {where}: ignored.")
    assert (settings.host, settings.port) == ("file", 1) and "hunter2" not in message


@pytest.mark.parametrize(
    ("written", "value", "is_named"),
    [
        (r'"C:\new\tools"', "C:\new\tools", True),
        (r"'\\server\share'", r"\server\share", True),
        (r"C:\new\tools", r"C:\new\tools", False),
        (r"'C:\new\tools'", r"C:\new\tools", False),
        (r'"C:\\new\\tools"', r"C:\new\tools", False),
        (r'"C:\Shop" # or D:\new', r"C:\Shop", False),
    ],
)
def test_a_variable_whose_backslashes_were_taken_as_escapes_is_named(
    written, value, is_named, caplog
):
    Path(".env").write_text(f"SHOP_DIR=first\nSHOP_DIR={written}")
    load_settings()
    assert os.environ["SHOP_DIR"] == value and "tools" not in caplog.text
    assert ["line 2: backslashes in SHOP_DIR" in m for m in caplog.messages] == [True] * is_named


@pytest.mark.parametrize(
    ("variable", "key", "words"),
    [
        (r'ANTIPHON_DATA_DIR="C:\new\tools"', "", r"There is no path 'C:\new\tools'"),
        (r'DIR="C:\new\tools"', "documents: ${DIR}", r"desk: There is no path 'C:\new\tools'"),
        ("", r'tools: ["my\tools.py:look"]', r"There is no path 'my\tools.py'"),
        ("DIR=manuals", "documents: ${DIR}", "There is no file or folder manuals"),
    ],
)
def test_a_path_that_does_not_exist_is_named_and_not_made(variable, key, words):
    Path(".env").write_text(variable)
    Path("app.yaml").write_text(f"agents:\n  desk:\n    {key}")
    os.environ.pop("ANTIPHON_DATA_DIR", None)
    result = CliRunner().invoke(cli, ["chat", "app.yaml"])
    assert result.exit_code == 1 and words in result.output.splitlines()[-1]
    assert not list(Path().glob("C:*"))


def test_a_value_that_the_environment_refuses_is_named():
    Path(".env").write_text("\nSHOP_KEY=hunter\0two")
    assert ".env, line 2: SHOP_KEY has a character" in error_from()


def test_a_pasted_space_that_yaml_does_not_take_is_named():
    Path("app.yaml").write_text("agents:\n  desk:\n    greeting:\xa0Hi\n    voice: amy", "utf-8")
    assert "Line 3 has a no-break" in error_from("app.yaml")


def test_a_folder_named_env_is_passed_over():
    Path(".env").mkdir()
    assert load_settings().port == 8000


def test_the_banner_names_the_model_and_the_way_to_a_better_one():
    gateway = Gateway([assistant], load_settings())
    text = banner(gateway, 8000)
    assert f"http://127.0.0.1:8000/#key={gateway.api_key}" in text
    assert "small starter model" in text and "--llm" in text
    os.environ.update(OPENAI_API_KEY="sk-test", ANTIPHON_API_KEY="operators-own")
    text = banner(Gateway([assistant], load_settings()), 8000)
    assert "on openai:" in text
    assert "starter" not in text and "operators-own" not in text
