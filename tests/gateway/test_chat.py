import asyncio

from typer.testing import CliRunner

from antiphon_gateway.cli import cli
from tests.support.provider import chat_text, open_provider


def chat(provider, typed, *arguments):
    command = ["chat", "--llm", "compatible:small", "--llm-base-url", provider.url, *arguments]
    return asyncio.to_thread(CliRunner().invoke, cli, command, input=typed)


async def test_a_chat_in_the_terminal_can_be_continued():
    async with open_provider(chat_text("Hi\x1b[2J Ada."), chat_text("Ada.")) as provider:
        first = await chat(provider, "I am Ada.\n\n", "--thread", "t")
        second = await chat(provider, "Who am I?", "--thread", "t")
    assert (first.stdout, second.stdout, second.exit_code) == ("Hi[2J Ada.\n", "Ada.\n", 0)
    assert provider.bodies[1]["messages"][1] == {"role": "user", "content": "I am Ada."}


async def test_a_failure_is_one_line_and_the_chat_goes_on():
    async with open_provider(500, chat_text("Hi."), 500) as provider:
        result = await chat(provider, "One\nTwo\nThree\n")
        unknown = await chat(provider, "", "--agent", "assistnt")
    assert (result.stdout, result.stderr.count("answered 500"), result.exit_code) == ("Hi.\n", 2, 1)
    assert unknown.stderr == "Error: There is no agent 'assistnt'. Did you mean 'assistant'?\n"
