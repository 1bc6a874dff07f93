"""One-off prompts, and answers that are values."""

import pydantic
import pytest

from antiphon_agents import Agent, ConfigError, ModelError, prompt
from tests.support.fake_model import FakeModel, calls


class City(pydantic.BaseModel):
    name: str
    people: int


OSLO = '{"name": "Oslo", "people": 7}'
NAMES = {"type": "array", "items": {"type": "string"}, "minItems": 1}


async def test_a_prompt_gives_text():
    model = FakeModel("Hallo.")
    assert await prompt("Translate.", "Hello.", model=model) == "Hallo."
    assert model.shown() == [("system", "Translate."), ("user", "Hello.")]


@pytest.mark.parametrize(
    ("output", "written", "value"),
    [
        (City, OSLO, City(name="Oslo", people=7)),
        (City, f"Here it is:\n```json\n{OSLO}\n```", City(name="Oslo", people=7)),
        (list[City], f'{{"value": [{OSLO}]}}', [City(name="Oslo", people=7)]),
        (NAMES, '{"value": ["```a```"]}', ["```a```"]),
        (NAMES, '["a"]', ["a"]),
        (bool, '{"value": false}', False),
    ],
)
async def test_an_answer_becomes_a_value(output, written, value):
    assert await prompt("Extract.", "Text", output=output, model=FakeModel(written)) == value


@pytest.mark.parametrize(
    ("output", "wrong", "complaint", "right"),
    [(City, '{"name": "Oslo"}', "people: Field required", OSLO), (NAMES, "[1]", "$[0]", '["a"]')],
)
async def test_invalid_output_is_explained_and_never_stored(output, wrong, complaint, right):
    model = FakeModel(wrong, right)
    reply = await Agent("a", output=output, model=model).run("Go")
    assert complaint in model.shown()[-1][1]
    assert [message.text for message in reply.thread.messages] == ["Go", right]
    assert reply.usage.output_tokens == 10


async def test_a_model_gets_only_so_many_attempts():
    model = FakeModel("No idea.")
    with pytest.raises(ModelError, match="no valid output"):
        await Agent("a", output=City, output_attempts=2, model=model).run("Go")
    assert len(model.requests) == 2


async def test_an_agent_is_another_agents_tool():
    finder = Agent("finder", description="Finds cities.", output=City, model=FakeModel(OSLO))
    model = FakeModel(calls("ask_finder", request="In Norway"), "Oslo.")
    await Agent("a", tools=[finder], model=model).run("Go")
    assert model.requests[0].tools[0].description == "Finds cities."
    assert model.shown()[-1] == ("tool", '{"name":"Oslo","people":7}')


def test_a_faulty_schema_is_refused_at_once():
    with pytest.raises(ConfigError, match="no usable type or schema"):
        Agent("a", output={"type": "lists"})
