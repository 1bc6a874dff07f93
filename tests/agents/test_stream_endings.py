"""An answer that broke off is a failure, and a tool call that is being written is progress."""

import pytest

from antiphon_agents import Agent, Message, ModelError, create_model
from antiphon_agents.models.base import CallDelta, ModelRequest
from tests.support.provider import CUT, chat_text, hosted
from tests.support.provider_streams import STREAMS, Says, chunk

HALF = "You should not take more than"
USAGE = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
FAULTS = "error", "content_filter", "insufficient_system_resource", "abort", "SAFETY"


def chat(*ending):
    return "compatible", [chunk(content=HALF), *ending]


def responses(kind, **response):
    delta = {"type": "response.output_text.delta", "delta": HALF}
    return "openai", [delta, {"type": f"response.{kind}", "response": response}]


def anthropic(*ending):
    return "anthropic", [*list(STREAMS["anthropic"](Says(HALF)))[:-3], *ending]


async def answer(kind, *streams):
    async with hosted(f"{kind}:small", *streams):
        return await Agent("a", model=f"{kind}:small").run("How many?")


@pytest.mark.parametrize(
    ("kind", "events"),
    [
        chat(CUT),
        chat(chunk(content=" data: [DONE]"), CUT),
        chat(chunk("error"), chunk("stop")),
        *(chat(chunk(reason)) for reason in FAULTS),
        responses("incomplete", incomplete_details={"reason": "content_filter"}),
        responses("completed", status="failed"),
        anthropic({"type": "message_stop"}),
        anthropic(
            {"type": "message_delta", "delta": {"stop_reason": "pause_turn"}},
            {"type": "message_stop"},
        ),
    ],
)
async def test_an_answer_that_broke_off_is_an_error(kind, events):
    with pytest.raises(ModelError, match="broke off"):
        await answer(kind, events)


@pytest.mark.parametrize(
    ("stream", "hit_limit"),
    [
        (chat(), False),
        (chat(USAGE, CUT), False),
        (chat(chunk("stop"), CUT), False),
        (chat(chunk("eos_token")), False),
        (chat(chunk("model_length")), True),
        (responses("incomplete", incomplete_details={"reason": "max_output_tokens"}), True),
    ],
)
async def test_any_proper_end_will_do(stream, hit_limit):
    reply = await answer(*stream)
    assert (reply.text, reply.usage.hit_limit) == (HALF, hit_limit)


async def test_a_stream_that_broke_off_before_any_words_is_asked_for_again():
    assert (await answer("compatible", [chunk("error")], chat_text("Two."))).text == "Two."


@pytest.mark.parametrize("kind", ["compatible", "openai", "anthropic"])
async def test_arguments_show_progress_unless_they_are_white_space(kind):
    async def deltas(arguments):
        async with hosted(name := f"{kind}:small", Says("", {"a": ("note", arguments)})):
            model = create_model(name)
            events = [e async for e in model.stream(ModelRequest([Message.of("user", "Go")]))]
            await model.close()
        return events.count(CallDelta())

    assert await deltas('{"a": 1}') - await deltas("    ") == 2
