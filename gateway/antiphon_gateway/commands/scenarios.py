"""The keys of scenarios.yaml, and what each expectation demands."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from antiphon_agents.config.entries import ONE_OR_MORE, Names
from antiphon_agents.config.yaml_file import Data, Seconds, YamlEntry
from antiphon_agents.knowledge.terms import has_phrase, words
from antiphon_agents.option_types import Count

from ..errors import Json
from .scripted_caller import Observation

Filled = Annotated[str, Field(pattern=r"\S")]


def _with_words(phrase: str) -> str:
    if not words(phrase):
        raise ValueError(f"{phrase!r} has no word to look for")
    return phrase


Phrases = Annotated[list[Annotated[str, AfterValidator(_with_words)]], ONE_OR_MORE]


def _by_name(given: Any) -> Any:
    """From a name, a list of names or a mapping, to each tool's expected arguments."""
    entries = given if isinstance(given, list) else [given]
    mappings = (entry if isinstance(entry, dict) else {str(entry): None} for entry in entries)
    return {name: arguments for each in mappings for name, arguments in each.items()}


class Expectation(YamlEntry):
    heard: Phrases = []
    says: Phrases = []
    says_any: Phrases = []
    never_says: Phrases = []
    tools: Annotated[dict[str, dict[str, Any] | None], BeforeValidator(_by_name)] = {}
    never_tools: Names = []
    within_ms: Count | None = None
    stops: bool = True

    def faults(self, take: Observation, messages: Sequence[Json]) -> Iterator[str]:
        heard, said = words_of("user", messages), words_of("assistant", messages)
        calls = [message["toolCall"] for message in messages if "toolCall" in message]
        yield from (f"It did not hear {w!r}." for w in self.heard if not has_phrase(heard, w))
        yield from (f"It did not say {w!r}." for w in self.says if not has_phrase(said, w))
        if self.says_any and not any(has_phrase(said, each) for each in self.says_any):
            yield f"It said none of: {', '.join(self.says_any)}."
        yield from (f"It said {w!r}." for w in self.never_says if has_phrase(said, w))
        for name, wanted in self.tools.items():
            if not any(c["name"] == name and _has(c["arguments"], wanted or {}) for c in calls):
                yield f"It did not call {name}{f' with {json.dumps(wanted)}' if wanted else ''}."
        yield from (f"It called {c['name']}." for c in calls if c["name"] in self.never_tools)
        if self.within_ms and (take.latency_ms is None or take.latency_ms > self.within_ms):
            yield f"It did not begin to answer within {self.within_ms} ms."


class ScenarioStep(YamlEntry):
    say: Filled | None = None
    play: Filled | None = None
    type: Filled | None = None
    interrupt_after: Annotated[float, Field(ge=0, le=3600)] | None = None
    expect: Expectation = Expectation()

    @property
    def line(self) -> str | None:
        return self.say or self.play or self.type

    @model_validator(mode="after")
    def _check_line(self) -> Self:
        if len({"say", "play", "type"} & self.model_fields_set) > 1:
            raise ValueError(
                "Give only one of `say`, `play` and `type`. Begin each step with a dash"
            )
        if self.interrupt_after is not None and not self.line:
            raise ValueError("Say what interrupts: add `say`, `play` or `type`")
        if self.interrupt_after is None and "stops" in self.expect.model_fields_set:
            raise ValueError("`stops` is for a step with `interrupt_after`")
        return self

    def faults(self, take: Observation, messages: Sequence[Json]) -> Iterator[str]:
        yield from take.errors
        if self.interrupt_after is not None:
            if not take.cut_in_on:
                yield "It had finished before it could be interrupted."
            elif (take.cut_in_on.status == "cancelled") != self.expect.stops:
                yield "It did not stop." if self.expect.stops else "It stopped."
        if take.timed_out or (self.expect.stops and not take.replies):
            yield (
                "It did not answer." if take.was_noticed or not self.line else "It heard no speech."
            )
        yield from self.expect.faults(take, messages)


class Scenario(YamlEntry):
    steps: list[ScenarioStep] = Field(min_length=1)
    agent: str | None = None
    state: Data = {}
    voice: str | None = None
    timeout: Seconds = 30


class Scenarios(YamlEntry):
    scenarios: dict[str, Scenario] = Field(min_length=1)
    app: str | None = None


def words_of(role: str, messages: Sequence[Json]) -> str:
    return " ".join(m["content"] for m in messages if m["role"] == role and m["content"])


def _has(arguments: str, wanted: Json) -> bool:
    with suppress(ValueError, AttributeError):
        given = json.loads(arguments or "{}")
        return all(_plain(given.get(name)) == _plain(value) for name, value in wanted.items())
    return not wanted


def _plain(value: Any) -> Any:
    """YAML leaves every value as text, so 42, 42.0 and "42" count as the same."""
    match value:
        case dict():
            return {key: _plain(inner) for key, inner in value.items()}
        case list():
            return [_plain(inner) for inner in value]
    return str(value).strip().casefold().removesuffix(".0")
