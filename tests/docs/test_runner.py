"""A new block is found, and one that does not work fails."""

import asyncio
import socket
from pathlib import Path

import pytest

from antiphon_agents import ConfigError

from .blocks import all_blocks
from .runner import run_block

BROKEN_TOOL = '''
from antiphon_agents import tool

@tool
def price(item: str) -> str:
    """Look up a price."""
    return undefined
'''


def blocks_in(markdown):
    Path("docs/guides").mkdir(parents=True)
    Path("README.md").write_text("")
    Path("docs/guides/new.md").write_text(markdown)
    return all_blocks(Path())


def test_blocks_are_found_on_a_new_page_in_any_kind_of_fence():
    page = "- In a list:\n\n  ```py title=a\n  a = 1\n  ```\n\n~~~yml\nb: 2\n~~~\n```sh\nls\n```\n"
    assert [(str(block), block.language, block.text) for block in blocks_in(page)] == [
        ("new.md:3", "python", "a = 1\n"),
        ("new.md:7", "yaml", "b: 2\n"),
    ]


@pytest.mark.parametrize(
    ("language", "text", "error", "words"),
    [
        ("python", "Agent('support')", NameError, "Agent"),
        ("python", "import asyncio\nawait asyncio.sleep(0)\n1 / 0", ZeroDivisionError, "zero"),
        ("python", BROKEN_TOOL, AssertionError, "price"),
        ("yaml", "agents: {support: {greting: Hi}}", ConfigError, "greting"),
        ("yaml", "name: support", ConfigError, "example.yaml"),
    ],
    ids=["no import", "after an await", "in a tool", "wrong key", "part of a file"],
)
async def test_a_block_that_does_not_work_fails(language, text, error, words, script):
    [block] = blocks_in(f"```{language}\n{text}\n```")
    with pytest.raises(error, match=words):
        await run_block(block, script)


@pytest.fixture
def earlier_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()


async def test_a_server_that_was_there_before_is_not_reached(earlier_server, own_servers_only):
    with pytest.raises(OSError, match="needs a stand-in"):
        await asyncio.open_connection(*earlier_server)
    assert own_servers_only == [earlier_server]
