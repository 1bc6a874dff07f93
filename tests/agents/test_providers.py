"""The hosted providers, through their real SDKs against local servers that enforce their rules."""

import asyncio
import json
import os
import socket
from contextlib import AsyncExitStack

import pytest

from antiphon_agents import (
    Agent,
    ConfigError,
    Image,
    Message,
    ModelError,
    Reasoning,
    Thread,
    ToolCall,
    ToolResult,
    create_model,
)
from antiphon_agents.models.base import ModelRequest, ToolSpec
from antiphon_agents.models.providers import STARTER_MODEL, default_model_name
from tests.support.fake_model import FakeModel
from tests.support.files import PNG, PNG_URL
from tests.support.provider import HANG, Fails, chat_text, hosted, open_provider
from tests.support.provider_streams import SIGNATURE, Says, chunk

KINDS = ["openai", "anthropic", "groq", "deepseek", "ollama", "compatible"]
MODELS = [
    "openai:gpt-6-luna",
    "anthropic:claude-haiku-5-5",
    "anthropic:claude-sonnet-5-5",
    "anthropic:claude-opus-5-5",
    "groq:openai/gpt-oss-120b",
    "deepseek:deepseek-flash",
    "ollama:qwen3",
    "compatible:small",
]
TWO_CALLS = {"a.1": ("double", {"number": 2}), "b": ("ping", {})}

every_model = pytest.mark.parametrize("name", MODELS)


def double(number: int):
    return number * 2


def ping():
    return ""


@every_model
async def test_a_model_runs_tools_and_counts_tokens(name):
    async with hosted(name, Says("Wait.", TWO_CALLS), Says("Four.")) as provider:
        options = {"temperature": 0.5, "max_output_tokens": 5}
        reply = await Agent("a", "Be brief.", tools=[double, ping], model=name, **options).run("Go")
    assert (reply.text, provider.refusals) == ("Wait.\n\nFour.", [])
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (14, 6)
    assert '"4"' in json.dumps(provider.bodies[1])
    kind = name.partition(":")[0]
    assert provider.keys == {"none" if kind == "compatible" else f"{kind}-key"}


@every_model
async def test_reasoning_is_an_event_and_goes_back_only_where_it_is_wanted(name):
    async with hosted(name, Says("", TWO_CALLS, "Hmm."), Says("Four."), Says("Bye.")) as provider:
        agent = Agent("a", tools=[double, ping], model=name, reasoning=True)
        events = [event async for event in agent.stream("Go", thread="t")]
        await agent.run("Bye", thread="t")
    assert "".join(event.text for event in events if isinstance(event, Reasoning)) == "Hmm."
    assert (events[-1].text, provider.refusals) == ("Four.", [])
    same_answer, next_answer = map(json.dumps, provider.bodies[1:])
    is_wanted = name.startswith(("openai", "anthropic", "deepseek"))
    assert (SIGNATURE in same_answer or "Hmm." in same_answer) == is_wanted
    assert SIGNATURE not in next_answer and "Hmm." not in next_answer


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("openai:gpt-6-luna", "reasoning", {"effort": "none"}),
        ("anthropic:claude-haiku-5-5", "thinking", {"type": "disabled"}),
        ("anthropic:claude-sonnet-5-5", "thinking", {"type": "between_tools"}),
        ("anthropic:claude-opus-5-5", "output_config", {"effort": "low"}),
        ("anthropic:claude-sonnet-5-6", "output_config", {"effort": "low"}),
        ("compatible:small", "reasoning_effort", "none"),
        ("groq:openai/gpt-oss-120b", "reasoning_effort", "low"),
        ("groq:qwen/qwen3-32b", "reasoning_effort", "none"),
        ("deepseek:deepseek-flash", "thinking", {"type": "disabled"}),
        ("ollama:qwen3", "reasoning_effort", "none"),
    ],
)
async def test_a_model_thinks_as_little_as_it_can_by_default(name, field, value):
    async with hosted(name, Says("Hi.")) as provider:
        await Agent("a", model=name).run("Hi")
    assert [body[field] for body in provider.bodies] == [value]


async def test_an_option_that_a_model_refuses_is_not_sent_again():
    async with hosted("openai:gpt-6.2-sol", Says("One."), Says("Two.")) as provider:
        agent = Agent("a", model="openai:gpt-6.2-sol", temperature=0.5)
        assert [(await agent.run("Go")).text for _ in range(2)] == ["One.", "Two."]
    assert (len(provider.refusals), provider.bodies[-1]["reasoning"]) == (2, {"effort": "low"})


@every_model
async def test_the_untidy_history_of_a_call_is_accepted(name):
    thread = Thread()
    for message in [
        Message.of("assistant", "Hello."),
        Message.of("user", "Look it up."),
        Message("assistant", (ToolCall("late:1", "double", "{oops"),)),
        Message("assistant", (ToolCall("never", "ping", ""),)),
        Message.of("user", "Well?"),
        Message.of("assistant", " "),
        Message.of("system", "The caller is on a mobile."),
        Message.of("user", "Hello?", name="Zoë"),
        Message("tool", (ToolResult("late:1", ""),)),
        Message.of("assistant", "It is"),
        Message.of("assistant", "four."),
    ]:
        thread.add(message)
    async with hosted(name, Says("Fine.")) as provider:
        await Agent("a", "Be brief.", tools=[double, ping], model=name).run("Go", thread=thread)
    assert provider.refusals == []
    assert "on a mobile" in json.dumps(provider.bodies[0])


@every_model
async def test_images_typed_output_and_a_forced_tool_are_accepted(name):
    async with hosted(name, Says('{"value": [1]}'), Says()) as provider:
        reply = await Agent("a", model=name, output=list[int]).run(["Count.", Image(PNG)])
        spec = ToolSpec("ping", "", {"type": "object"})
        request = ModelRequest([Message.of("user", "Go")], [spec], spec)
        assert [event async for event in create_model(name).stream(request)]
    assert (reply.value, provider.refusals) == ([1], [])
    assert PNG_URL.partition(",")[2] in json.dumps(provider.bodies[0])


async def test_a_thread_moves_through_every_provider_in_mid_conversation():
    agent = Agent("a", tools=[double, ping], reasoning=True)
    thread = await agent.thread("t")
    async with AsyncExitStack() as stack:
        for name in MODELS:
            answers = Says("", TWO_CALLS, "Hmm."), Says(f"From {name}.")
            provider = await stack.enter_async_context(hosted(name, *answers))
            thread.model = name
            assert (await agent.run("Go", thread="t")).text == f"From {name}."
            assert provider.refusals == []
    assert all(f"From {name}." in json.dumps(provider.bodies[0]) for name in MODELS[:-1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Fails(429, headers={"retry-after": "60"}), "answered 429: Not now"),
        (404, "answered 404"),
        (401, "API key"),
        (HANG, "silent"),
    ],
    ids=["long wait", "404", "401", "silence"],
)
async def test_a_lasting_failure_is_named_and_not_retried(kind, answer, words):
    async with hosted(f"{kind}:small", answer) as provider:
        agent = Agent("a", model=f"{kind}:small", model_timeout=0.5 if answer is HANG else 10)
        with pytest.raises(ModelError, match=words):
            await agent.run("Go")
    assert len(provider.bodies) - len(provider.refusals) <= 1


@pytest.mark.parametrize(
    ("kind", "events", "words"),
    [
        ("openai", [{"type": "response.output_text.delta", "delta": "F"}], "broke off"),
        ("anthropic", [{"type": "message_start", "message": {"usage": {}}}], "broke off"),
        ("anthropic", [{"type": "error", "error": {"message": "Overloaded"}}], "Overloaded"),
        ("groq", [{"choices": [], "x_groq": {"error": "over_capacity"}}], "over_capacity"),
    ],
)
async def test_a_stream_that_is_cut_short_is_a_failure(kind, events, words):
    async with hosted(f"{kind}:small", *[events] * 3):
        with pytest.raises(ModelError, match=words):
            await Agent("a", model=f"{kind}:small").run("Go")


async def test_the_fallback_takes_over_in_mid_answer_without_running_a_tool_again():
    async with (
        hosted("anthropic:small", Says("", TWO_CALLS, "Hmm."), 529),
        hosted("groq:small", Says("Four.")) as spare,
    ):
        models = {"model": "anthropic:small", "fallback_model": "groq:small"}
        reply = await Agent("a", tools=[double, ping], reasoning=True, **models).run("Go")
    assert (reply.text, spare.refusals) == ("Four.", [])
    assert sum(bool(message.tool_result) for message in reply.thread.messages) == 2


async def test_the_fallback_does_not_restart_an_answer_that_is_partly_out():
    spare = FakeModel()
    agent = Agent("a", model=FakeModel(["It is", ModelError("Gone.")]), fallback_model=spare)
    with pytest.raises(ModelError, match="Gone"):
        await agent.run("Go", thread="t")
    assert spare.requests == []
    assert [message.text for message in (await agent.thread("t")).messages] == ["Go", "It is"]


async def test_calls_that_a_server_all_numbers_zero_stay_apart():
    def piece(arguments, call_id=None):
        function = {"name": call_id and "double", "arguments": arguments}
        return chunk(tool_calls=[{"index": 0, "id": call_id, "function": function}])

    pieces = [piece('{"num', "a"), piece('ber": 2}'), piece('{"number": 5}', "b")]
    async with open_provider(pieces, chat_text("Done.")) as provider:
        model = create_model("compatible:small", provider.url)
        await Agent("a", tools=[double], model=model).run("Go")
    results = [m["content"] for m in provider.bodies[1]["messages"] if m["role"] == "tool"]
    assert results == ["4", "10"]


async def test_a_mistyped_openai_model_gets_a_suggestion():
    async with hosted("openai:small"):
        with pytest.raises(ConfigError, match="Nearest: small"):
            await create_model("openai:smal").load()


async def test_a_server_that_hangs_up_without_answering_is_asked_once_more():
    async def answer(reader, writer):
        requests.append(await reader.readuntil(b"}"))
        if len(requests) == 2:
            events = "".join(f"data: {json.dumps(event)}\n\n" for event in chat_text("Here."))
            writer.write(f"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{events}".encode())
        writer.close()

    requests = []
    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        agent = Agent("a", model=create_model("compatible:small", url))
        assert (await agent.run("Go")).text == "Here."
        with pytest.raises(ModelError, match="connection to compatible:small failed"):
            await agent.run("Again")
    assert len(requests) == 4


async def test_a_provider_that_is_down_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = create_model("compatible:small", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ModelError, match="connection to compatible:small failed"):
            await Agent("a", model=model).run("Go")


def test_the_default_model_is_that_of_a_provider_whose_key_is_set():
    os.environ["OPENAI_API_KEY"] = " "
    assert default_model_name() == STARTER_MODEL
    os.environ["GROQ_API_KEY"] = "key"
    assert default_model_name().startswith("groq:")
