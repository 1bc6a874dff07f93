"""The built-in assistant and its panel, spoken to, with no provider key."""

import pytest

from antiphon_agents.consulting.telling import PHRASES
from antiphon_pipeline.audio.pcm import Resampler
from tests.support.caller import text_of
from tests.support.servers import Client


@pytest.mark.slow
async def test_a_hard_question_an_easy_one_and_then_the_panels_answer(served, speech):
    async def say(text):
        await caller.stream(
            Resampler(24_000).feed(await speech.default_voice.synthesize(text, 1, 0))
        )

    async with Client(served.url).call(served.key) as caller:
        await caller.update(antiphon={"events": True})
        await say("Think hard about this, why is the sky blue?")
        assert await caller.reply() == PHRASES["started"]
        await say("What is the capital of France?")
        assert not (await caller.reply()).startswith((PHRASES["news"], PHRASES["started"]))
        news = text_of((await caller.next("response.done", within=200))["response"])
    [completed] = caller.all("antiphon.consultation.completed")
    assert news.startswith(PHRASES["news"]) and news.endswith(completed["spoken"])
    assert len(caller.turns) == 2 and completed["spoken"]
