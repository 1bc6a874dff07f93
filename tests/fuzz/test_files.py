"""What an operator writes: YAML files, question files and settings."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from antiphon_agents import ConfigError, InputError
from antiphon_agents.config.loading import load_agents
from antiphon_agents.config.yaml_file import Data, YamlEntry, read_yaml
from antiphon_agents.cores import usable_cores
from antiphon_agents.phone import dial_target, number_key, plain_number
from antiphon_agents.public import Public
from antiphon_agents.symposium.members import Member
from antiphon_agents.symposium.symposium import Symposium
from antiphon_gateway.commands.questions import read_questions
from antiphon_gateway.commands.scenarios import Scenarios
from antiphon_gateway.settings import load_settings

from .inputs import JUNK, ODD_NUMBERS, mutated, one_of, seeded, spliced, texts

PANEL = """
name: panel
quorum: 1
search: https://search.example.com
inference_providers: {own: {base_url: "https://models.example.com", api_key: {env: KEY}}}
organizer: {name: chair, model: "openai:gpt-5"}
members:
- {name: a, role: Critic, model: {model: small, inference_provider: own, temperature: 0.5}}
- name: b
  agent: AgentTeamEnvironment
  config: {config: {name: team, members: [{name: c}]}}
"""
APP = """
agents:
  desk:
    instructions: Help.
    model: openai:gpt-5
    language: de
    handoffs: [billing]
    documents: [.]
    memory: {summarize: true, token_budget: 900, compression_threshold: 0.5}
    public: {origins: ["https://example.com"], call_minutes: 2}
    phone_numbers: ["+1 555 0100"]
    transfer_targets: {sales: "sip:sales@example.com"}
    pronunciations: {SQL: sequel}
    tools:
    - workflow: review
    - {mcp: "server --quiet", env: {A: "${UNSET:b}"}}
    - webhook: "https://example.com/{id}"
      name: order
      parameters: {properties: {id: {type: integer, maximum: 9}}, required: [id]}
  billing:
    output: {type: object}
    research: {project: ., depth: quick}
    symposium: {name: panel, members: [{name: a, agent: desk}]}
workflows:
  review: {steps: [{id: first, prompt: "Read {input}."}], context: {limit: 3}}
"""
SCENARIOS = """
scenarios:
  order:
    state: {customer: 7}
    steps:
    - {say: Hello, expect: {says: [hi], tools: {order: {id: 42}}, within_ms: 900}}
    - {type: Stop, interrupt_after: 1.5, expect: {stops: false, never_tools: refund}}
"""
YAML_PIECES = texts(
    *":-[]{},#|>?'\"\n ",
    *[
        "&a ",
        "*a",
        "<<: ",
        "!!int ",
        "!!binary ",
        "!!set ",
        "!!timestamp ",
        "!!map ",
        "\\0",
        "\\ud83d",
    ],
    most=2,
)
VALUES = JUNK | one_of("~nobody-here", "http://[", "a.py:b", "x" * 300 + ".py:b", "${", "'", "desk")
SETTINGS = texts(
    *",:-/.=[] +",
    "10",
    "5060",
    "10.0.0.1",
    "::1",
    "sip:",
    "a@b",
    "stun:",
    "https://",
    "~",
    "host",
    most=6,
)


class Free(YamlEntry):
    data: Data


def damaged(text):
    """In its values, or in its syntax."""
    values = mutated(st.just(yaml.safe_load(text)), VALUES).map(yaml.safe_dump)
    return values | spliced(st.just(text), YAML_PIECES)


def written(text):
    Path("file.yaml").write_bytes(text.encode(errors="surrogatepass"))
    return Path("file.yaml")


def check_loading(load, text):
    try:
        load(written(text))
    except ConfigError as error:
        assert b"file.yaml" in str(error).encode()


def read_scenarios(file):
    return read_yaml(file, Scenarios)


def test_the_undamaged_files_load():
    assert list(load_agents(written(APP))) == ["desk", "billing"]
    assert Symposium.from_yaml(written(PANEL)).quorum == 1
    assert list(read_scenarios(written(SCENARIOS)).scenarios) == ["order"]


@seeded()
@given(damaged(APP))
@example("agents: {a: {documents: ~nobody-here}}")
@example('agents: {a: {symposium: "panel\\0"}}')
@example("agents: {a: {output: &a {type: *a}}}")
@example(APP.replace("required: [id]", "required: null"))
@example("agents: !!timestamp a")
def test_an_app_file_loads_or_is_named_in_the_error(text):
    check_loading(load_agents, text)


@seeded()
@given(damaged(PANEL))
@example(PANEL.replace("https://models", "https://[models"))
def test_a_symposium_file_loads_or_is_named_in_the_error(text):
    check_loading(Symposium.from_yaml, text)


@seeded()
@given(damaged(SCENARIOS))
def test_a_scenario_file_loads_or_is_named_in_the_error(text):
    check_loading(read_scenarios, text)


@seeded()
@given(
    st.lists(
        st.none()
        | st.booleans()
        | st.integers()
        | one_of(0.5, "no", "9:30", "1٣", *ODD_NUMBERS[:-1])
    )
)
def test_free_form_data_means_what_it_would_in_json(values):
    text = json.dumps({"data": {"values": values}}, ensure_ascii=False)
    assert read_yaml(written(text), Free).data == {"values": values}


def test_only_ascii_digits_make_a_number():
    assert read_yaml(written("data: {a: 13, b: 1٣}"), Free).data == {"a": 13, "b": "1٣"}


@seeded()
@given(
    st.lists(
        texts("a", " ", "null", "~", "no", "1.5", ": ", "#", "${A}", "\n", "好", odd=(), most=3),
        min_size=2,
        max_size=2,
    )
)
def test_a_saved_symposium_loads_as_it_was(words):
    member = Member(f"a{words[0]}", words[1], prompt=words[0])
    assert Symposium.from_yaml(Symposium("panel", [member]).save("file.yaml")).members == (member,)


@seeded()
@given(
    st.fixed_dictionaries(
        {"question": st.just("How many?"), "answer": st.integers() | one_of(1.5, "Paris", "C++")}
    )
)
def test_the_answer_in_a_question_file_counts_as_right(line):
    [question] = read_questions(written(json.dumps(line)))
    assert question.is_right(f"I thought of 7.\nAnswer: {line['answer']}")
    assert not question.is_right("I do not know.")


@seeded()
@given(
    mutated(st.just({"question": "Why?", "answer": 4})).map(json.dumps)
    | spliced(st.just('{"question": "Why?", "answer": 4}'), texts(*'{}",:', most=2))
)
def test_a_question_file_is_read_or_refused(text):
    with suppress(InputError):
        for question in read_questions(written(text)):
            assert question.question.strip()
            assert question.is_right(f"Answer: {question.answer}")


@seeded(100)
@given(
    texts(
        *".:*/-[]",
        "https://",
        "http://",
        "example",
        "example.com",
        "*.",
        "443",
        "80",
        "::1",
        "Ü",
        most=6,
    )
)
def test_an_origin_is_refused_or_settles_and_admits_no_stranger(given):
    with suppress(ConfigError):
        public = Public(given)
        assert Public(public.origins).origins == public.origins
        for origin in public.origins:
            assert origin.isascii()
            assert public.admits(origin.replace("*", "1"))
        assert "*" in public.origins or not public.admits("https://stranger.test")


@seeded()
@given(texts(*"+ ()-./*#", "555", "(0)", "sip:", "a@b", ";x=y", most=8))
def test_a_phone_number_settles_and_what_is_dialled_cannot_break_a_header(given):
    assert number_key(plain_number(given)) == number_key(given)
    with suppress(ConfigError):
        target = dial_target(given)
        assert target.isascii() and target.isprintable() and not set(target) & set(' <>"')


@pytest.mark.parametrize(
    "names",
    [
        ("sip_listen", "audiosocket_listen"),
        ("rtp_ports", "webrtc_ports"),
        ("sip_allow", "webrtc_addresses", "ice_servers"),
        ("dial_prefixes", "fallback_number", "sip_trunk"),
        ("public_url", "voices", "data_dir"),
    ],
    ids="-".join,
)
@seeded(15)
@given(SETTINGS)
@example("~nobody-here")
@example("10-5060")
def test_a_setting_is_usable_or_named_in_the_error(names, value):
    for name in names:
        try:
            settings = load_settings(**{name: value})
        except ConfigError as error:
            assert name in str(error)
        else:
            listen = settings.sip_listen or settings.audiosocket_listen
            assert not listen or 0 <= listen.port < 2**16
            low, high = settings.webrtc_ports or settings.rtp_ports
            assert 0 < low < high < 2**16


@pytest.mark.parametrize("value", ODD_NUMBERS, ids=lambda value: ascii(value[:10]))
def test_an_odd_number_of_threads_still_gives_some(value, monkeypatch):
    monkeypatch.setenv("ANTIPHON_THREADS", value)
    assert usable_cores() > 0
