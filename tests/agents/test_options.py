"""Which value an option gets, and what a wrong one is told."""

import logging
from dataclasses import dataclass, field, fields
from enum import StrEnum
from pathlib import Path, PurePath
from types import MappingProxyType, SimpleNamespace

import pytest

from antiphon_agents import (
    Agent,
    ConfigError,
    McpServer,
    Member,
    Public,
    Research,
    SlidingWindow,
    Step,
    Summarizer,
    Symposium,
    Workflow,
    prompt,
    tool,
)
from antiphon_agents.options import checked
from tests.support.fake_model import FakeModel

DEFAULTS = {each.name: each.default for each in fields(Agent) if each.name != "name"}


def look():
    return "Seen."


def test_a_keyword_that_equals_the_default_outranks_a_class_attribute_for_every_option():
    plain = Agent("a")
    for name, default in DEFAULTS.items():
        subclass = type("Sub", (Agent,), {name: object()})
        assert getattr(subclass("a", **{name: default}), name) == getattr(plain, name)


class Recording(Agent):
    name, instructions, record_calls, tools = "recording", "Record.", True, [look]


class WithInit(Recording):
    def __init__(self, *arguments, shop="tea", **options):
        super().__init__(*arguments, **options)
        self.shop = shop


@dataclass(eq=False)
class WithField(Recording):
    basket: list = field(default_factory=list)


@dataclass(eq=False)
class Annotated(Agent):
    name: str = "recording"
    instructions = "Record."
    record_calls: bool = True
    tools: list = field(default_factory=lambda: [look])


@pytest.mark.parametrize("kind", [Recording, WithInit, WithField, Annotated])
def test_class_attributes_are_the_defaults_of_any_kind_of_subclass(kind):
    def settings(agent):
        return agent.name, agent.instructions, agent.record_calls, list(agent.toolbox)

    assert settings(kind()) == ("recording", "Record.", True, ["look"])
    assert settings(kind("b", "", record_calls=False, tools=())) == ("b", "", False, [])
    with pytest.raises(ConfigError, match="`greeting`"):
        kind(greeting=5)


def test_a_class_attribute_is_checked_too():
    class Chatty(Agent):
        def greeting(self):
            return "Hello."

    with pytest.raises(ConfigError, match="`greeting` takes text, or None, not a function"):
        Chatty("a")


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda **given: Agent(**{"name": "a"} | given), Agent),
        (lambda **given: Public(**{"origins": "a.test"} | given), Public),
        (SlidingWindow, SlidingWindow),
        (Summarizer, Summarizer),
    ],
)
def test_every_option_names_itself_when_its_type_is_wrong(make, kind):
    for name in (each.name for each in fields(kind)):
        for wrong in (object(), b"bytes", [object()], {"tools": object()}):
            if (name, type(wrong)) != ("output", dict):  # which is a JSON Schema
                with pytest.raises(ConfigError, match=f"`{name}`"):
                    make(**{name: wrong})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"record_calls": "false"}, "`record_calls` takes True or False, not text"),
        ({"model_timeout": "10"}, "takes a number above 0, not text"),
        ({"model_timeout": float("nan")}, "above 0, not nan"),
        ({"max_output_tokens": True}, "a whole number above 0, or None, not True"),
        ({"recording_days": 0}, "above 0 and below 100,000, not 0"),
        ({"vocabulary": ["Oolong", None]}, r"a list \(each text\), but holds None"),
        ({"pronunciations": {"SQL": 1}}, "a dict from text to text, or None, but holds 1"),
        ({"handoffs": ["billing"]}, r"each an Agent\), but holds text"),
        ({"tools": look}, "`tools` takes a list, not a function"),
        ({"memory": Summarizer}, "`select`, `update`, not the class Summarizer"),
        ({"store": {}}, "`init`, `get`, `set`, or None, not a dict"),
        ({"logger": logging.getLogger("shop")}, "a function, or None, not a Logger"),
        ({"public": {"origins": "a.test"}}, "a Public, or None, not a dict"),
        ({"transfer_targets": {"sales": "nobody"}}, "`transfer_targets`: 'nobody' should be"),
        ({"greting": "Hello."}, "no option 'greting'. Did you mean 'greeting'"),
    ],
)
async def test_a_wrong_option_is_told_what_it_takes(options, words):
    with pytest.raises(ConfigError, match=words):
        Agent("a", **options)
    with pytest.raises(ConfigError, match=words):
        await prompt("Answer.", "Hello", **options)


def test_options_may_be_written_loosely():
    Path("notes.md").write_text("Tea.")
    agent = Agent(
        "a",
        tools=(each for each in [look]),
        handoffs=iter([Agent("b")]),
        vocabulary="Oolong",
        voices={"amy"},
        language=StrEnum("Language", {"GERMAN": "de"}).GERMAN,
        documents=PurePath("notes.md"),
        phone_numbers=[15550199, "+1 555 0142"],
        transfer_targets=MappingProxyType({"sales": 123}),
        memory=SlidingWindow(preserve="pinned"),
        public=Public(origin for origin in ["a.test"]),
        symposium=Symposium("panel", [Member("one")]),
        research=Research(),
        model_timeout=3,
    )
    assert {"look", "transfer_to_b"} < set(agent.toolbox)
    assert (agent.vocabulary, agent.voices, agent.language) == (("Oolong",), ("amy",), "de")
    assert agent.documents == (str(Path("notes.md").resolve()),)
    assert agent.phone_numbers == ("15550199", "+15550142")
    assert (agent.transfer_targets, agent.memory.preserve) == ({"sales": "123"}, ("pinned",))
    assert (agent.public.origins, repr(agent.model_timeout)) == (("https://a.test",), "3")


async def test_a_model_a_store_and_a_memory_need_only_the_right_members():
    async def nothing(*_):
        pass

    kept = {}
    agent = Agent(
        "a",
        model=SimpleNamespace(name="m", history_tokens=99, load=nothing, stream=FakeModel().stream),
        store=SimpleNamespace(init=nothing, get=kept.get, set=kept.__setitem__),
        memory=SimpleNamespace(select=lambda messages, *_: messages, update=nothing),
    )
    assert (await agent.run("Hello", thread="t")).text == "Fine." and "t" in kept


def test_a_function_or_a_plain_class_can_be_checked():
    @checked
    def dial(number: str, *, tries: int = 1):
        return number, tries

    @checked
    class Line:
        def __init__(self, names: list[str]):
            self.names = names

    assert (dial("1", tries=2), Line("a").names) == (("1", 2), ("a",))
    with pytest.raises(ConfigError, match="dial's `tries` takes a whole number, not None"):
        dial("1", tries=None)
    with pytest.raises(ConfigError, match="Line: missing a required argument: 'names'"):
        Line()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: tool(timeout="10")(look), "timeout"),
        (lambda: McpServer("server", only=3.5), "only"),
        (lambda: Step("s", "Go", attempts="2"), "attempts"),
        (lambda: Workflow("w", ["Go"]), "steps"),
        (lambda: Member("ash", lambda: "Think."), "role"),
        (lambda: Symposium("s", ["ash", "birch"]), "members"),
    ],
)
def test_the_parts_of_an_agent_check_their_options_too(make, name):
    with pytest.raises(ConfigError, match=f"`{name}`"):
        make()
