"""What upstream is told, in the terms that it takes."""

import pytest

from antiphon_agents import ConfigError, tool
from antiphon_agents.realtime.upstream import Upstream
from tests.support.bridged import bridged_call, listening, open_bridge
from tests.support.fake_model import calls

PROMPT = "A call to <the> bank.\nIt is about a card."
WORDS = "one two three four five six"


def hints_of(upstream):
    return upstream.session.config["audio"]["input"]["transcription"]


async def test_a_prompt_stays_a_prompt_and_keywords_are_cleaned():
    async with bridged_call(vocabulary=["A<B>", "<>"]) as (caller, up):
        asked = {"prompt": PROMPT, "keywords": ["two\r\nlines"], "language": "de"}
        await caller.update(audio={"input": {"transcription": asked}})
        await caller.write("Hello.")
        await caller.reply()
        assert hints_of(up) == {
            "model": "gpt-transcribe",
            "prompt": PROMPT,
            "keywords": ["A B", "two lines"],
            "languages": ["de"],
        }


async def test_a_long_prompt_costs_no_other_change():
    async with bridged_call() as (caller, up):
        hints = {"transcription": {"prompt": "word " * 300}}
        await caller.update(instructions="Be kind.", audio={"input": hints})
        await caller.write("Hello.")
        await caller.reply()
        assert up.session.config["instructions"].endswith("Be kind.")


@pytest.mark.parametrize(
    ("name", "model", "style", "fields"),
    [
        ("ears", "gpt-transcribe", "keywords", {"keywords": ["Ada"], "languages": ["de"]}),
        ("eu-gpt-transcribe", "gpt-transcribe", None, {"keywords": ["Ada"], "languages": ["de"]}),
        ("gpt-transcribe", "whisper-1", "prompt", {"prompt": "Ada.", "language": "de"}),
        ("gpt-realtime-whisper", "gpt-realtime-whisper", None, {"language": "de"}),
    ],
)
async def test_a_deployment_gets_the_hints_of_its_model(name, model, style, fields):
    settings = {"upstream_transcriber": name, "upstream_hints": style}
    async with open_bridge(settings=settings, vocabulary=["Ada"], language="de") as (client, up):
        up.deployments = {name: model}
        async with client.call():
            await listening(up, 1)
        assert hints_of(up) == {"model": name} | fields


def test_an_unknown_style_of_hints_is_named(monkeypatch):
    monkeypatch.setenv("ANTIPHON_UPSTREAM_HINTS", "new")
    with pytest.raises(ConfigError, match="ANTIPHON_UPSTREAM_HINTS"):
        Upstream.at("ws://127.0.0.1:9/v1/realtime")


@pytest.mark.parametrize("modality", ["audio", "text"])
async def test_an_agents_limit_allows_as_many_words_spoken_as_written(modality):
    async with bridged_call(WORDS, max_output_tokens=3) as (caller, _):
        await caller.write("Count.", output_modalities=[modality])
        assert (await caller.reply(), caller.statuses) == ("one two three", ["incomplete"])


async def test_a_clients_limit_passes_as_it_is_and_fixed_words_have_none():
    async with bridged_call(WORDS, max_output_tokens=2, greeting="one two three") as (caller, _):
        assert await caller.reply() == "one two three"
        await caller.write("Count.", max_output_tokens=8)
        assert await caller.reply() == "one"


async def test_a_huge_result_is_cut_on_every_connection_and_kept_whole_in_the_thread():
    @tool
    async def dump() -> str:
        """Everything."""
        return "word " * 520_000

    async with bridged_call([calls("dump"), calls("dump")], "Fine.", tools=[dump]) as (caller, up):
        await caller.write("Well?")
        await caller.reply()
        up.session.drop()
        await listening(up, 2)
        await caller.write("Well?")
        await caller.reply()
        for session in up.sessions:
            outputs = [item["output"] for item in session.items if "output" in item]
            assert len(outputs) == 2 and sum(map(len, outputs)) < 40_000
            assert all("Cut to fit" in output for output in outputs)
        assert len(caller.thread.messages[3].tool_result.output) > 2_500_000
