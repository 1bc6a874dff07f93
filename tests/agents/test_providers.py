"""The hosted providers, through the real SDK against a local server."""

import os
import socket

import pytest

from antiphon_agents import Agent, ConfigError, ModelError
from antiphon_agents.models.providers import create_model
from tests.support.provider import chat_text, chunk, open_provider


def double(number: int):
    return number * 2


def call_piece(index, arguments, call_id=None):
    function = {"name": call_id and "double", "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])


@pytest.mark.parametrize("second_index", [1, 0], ids=["numbered", "all numbered zero"])
async def test_compatible_joins_streamed_tool_calls(second_index):
    pieces = [call_piece(0, '{"num', "a"), call_piece(0, 'ber": 2}')]
    pieces += [call_piece(second_index, '{"number": 5}', "b"), chunk("tool_calls")]
    usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    async with open_provider(pieces, [*chat_text("Done."), usage]) as provider:
        model = create_model("compatible:small", provider.url)
        reply = await Agent("a", tools=[double], model=model).run("Go")
    assert (reply.text, reply.usage.input_tokens) == ("Done.", 7)
    results = [m["content"] for m in provider.bodies[1]["messages"] if m["role"] == "tool"]
    assert results == ["4", "10"]


async def test_openai_runs_tools_through_the_responses_api():
    call = {"type": "function_call", "call_id": "a", "name": "double", "arguments": '{"number":2}'}
    end = {"type": "response.completed", "response": {}}
    first = [{"type": "response.output_item.done", "item": call}, end]
    second = [{"type": "response.output_text.delta", "delta": "Four."}, end]
    async with open_provider(first, second, second[:1]) as provider:
        os.environ.update(OPENAI_API_KEY="sk-test", OPENAI_BASE_URL=provider.url)
        agent = Agent("a", "Be brief.", tools=[double], model="openai:small")
        assert (await agent.run("Go")).text == "Four."
        with pytest.raises(ModelError, match="broke off"):
            await agent.run("Go")
    body = provider.bodies[1]
    assert body["input"][-2:] == [
        call,
        {"type": "function_call_output", "call_id": "a", "output": "4"},
    ]
    assert (body["store"], body["tools"][0]["name"]) == (False, "double")


async def test_a_mistyped_openai_model_gets_a_suggestion():
    async with open_provider(models=["small", "large"]) as provider:
        os.environ.update(OPENAI_API_KEY="sk-test", OPENAI_BASE_URL=provider.url)
        with pytest.raises(ConfigError, match="Nearest: small"):
            await create_model("openai:smal").load()


async def test_a_provider_that_is_down_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = create_model("compatible:small", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ModelError, match="connection to compatible:small failed"):
            await Agent("a", model=model).run("Go")
