"""Symposia and teams in YAML."""

import asyncio
from pathlib import Path

import pytest

from antiphon_agents import Agent, ConfigError, Member, Symposium, Team, load_agents
from antiphon_agents.models.providers import Endpoint
from tests.support.panel import report
from tests.support.provider import chat_text, open_provider

URSA = """
name: bridge_review
group: civil
description: Checks a load calculation.
revision_rounds: 2
workspace: ./ignored
inference_providers:
  campus: {base_url: "https://models.example/v1", api_key: {env: CAMPUS_KEY}}
organizer:
  name: chair
  role: Sums up
  agent: ChatAgent
members:
  - name: hosted
    role: Works it out
    agent: ursa.agents.ExecutionAgent
    config: {use_web: true, thread_id: t}
    model: {model: "openai:${HOSTED:gpt-6-luna}", api_key_env: OWN_KEY, temperature: 0}
  - name: nearby
    agent: ChatAgent
    reviewer: false
    model: {model: "ollama:gpt-oss:20b", base_url: "http://localhost:11434"}
  - name: crew
    agent: AgentTeamEnvironment
    config:
      config:
        name: crew
        description: Measures twice.
        pi: {name: lead, role: Delegates, agent: ChatAgent}
        members:
          - {name: surveyor, model: {model: big, inference_provider: campus}}
          - {name: clerk, agent: clerk}
"""
CLERK = Agent("clerk")


def load(text):
    Path("panel.yaml").write_text(text)
    return Symposium.from_yaml("panel.yaml", agents=[CLERK])


def check(symposium):
    hosted, nearby, crew = symposium.members
    assert (symposium.group, symposium.revision_rounds) == ("civil", 2)
    assert symposium.organizer == Member("chair", "Sums up")
    assert (hosted.agent, hosted.use_web, hosted.temperature) == ("ExecutionAgent", True, 0)
    assert hosted.model == Endpoint("openai:gpt-6-luna", api_key_env="OWN_KEY")
    assert nearby.model == Endpoint("ollama:gpt-oss:20b", "http://localhost:11434")
    surveyor, clerk = crew.agent.members
    assert surveyor.model == Endpoint("compatible:big", "https://models.example/v1", "CAMPUS_KEY")
    assert (crew.agent.pi.name, clerk.agent, nearby.reviewer) == ("lead", CLERK, False)


def test_ursas_format_loads_and_can_be_saved_and_loaded_again(caplog):
    check(symposium := load(URSA))
    assert "'thread_id' has no effect" in caplog.text
    assert symposium.save() == Path(".antiphon/symposia/civil/bridge_review.yaml")
    check(Symposium.load("bridge_review", "civil", agents=[CLERK]))


def test_a_saved_file_stays_in_its_folder_and_holds_no_key():
    file = Symposium("../no: 007", [Member("no")], group="..", deadline=5).save()
    assert file.resolve().parents[1] == Path(".antiphon/symposia").resolve()
    assert Symposium.load("../no: 007", "..").members == (Member("no"),)
    with pytest.raises(ConfigError, match="api_key_env"):
        load("name: s\nmembers: [{name: a, model: {model: 'groq:m', api_key: secret}}]").save()


async def test_members_reach_their_own_servers_or_inherit_the_default(monkeypatch):
    async with (
        open_provider(*[chat_text("Answer: 5")] * 2, kind="ollama") as own,
        open_provider(*[chat_text("Answer: 5"), chat_text(report())] * 2) as default,
    ):
        settings = {"ANTIPHON_LLM": "compatible:small", "ANTIPHON_LLM_BASE_URL": default.url}
        for name, value in (settings | {"OWN_KEY": "own"}).items():
            monkeypatch.setenv(name, value)
        block = f"{{model: 'ollama:small', base_url: '{own.url}', api_key_env: OWN_KEY}}"
        members = f"[{{name: a, model: {block}}}, {{name: b}}]"
        symposium = load(f"name: s\nearly_finish: true\nmembers: {members}")
        results = [await asyncio.to_thread(symposium.invoke, "How much?") for _ in range(2)]
    assert [(len(each.final_writeups), each.partial) for each in results] == [(2, False)] * 2
    assert (own.keys, default.keys) == ({"own"}, {"none"})


def test_an_app_takes_a_symposium_from_a_file_or_in_place():
    Path("panels").mkdir()
    Path("panels/team.yaml").write_text("name: crew\nmembers: [{name: x}]")
    Path("panels/panel.yaml").write_text(
        "name: s\nmembers: [{name: t, agent: AgentTeamEnvironment, config: {config: team.yaml}}]"
    )
    Path("antiphon.yaml").write_text(
        "agents:\n  a: {symposium: panels/panel.yaml, panel_phrases: {started: Hold on.}}\n"
        "  b: {symposium: {name: s, members: [{name: m, agent: c}]}}\n  c:\n"
    )
    a, b, c = load_agents("antiphon.yaml").values()
    assert a.symposium.members[0].agent.name == Team.from_yaml("panels/team.yaml").name == "crew"
    assert a.phrases["started"] == "Hold on." and "consult" in a.toolbox
    assert b.symposium.members[0].agent is c


@pytest.mark.parametrize(
    ("member", "words"),
    [
        ("{name: a, agent: ChatAgnt}", "members.0.agent: .*Did you mean 'ChatAgent'"),
        ("{name: a, rol: x}", "members.0.rol: .*Did you mean 'role'"),
        ("{role: x}", "members.0.name: This key is required"),
        ("{name: a, model: 'olama:x'}", "members.0.model: .*Did you mean 'ollama'"),
        ("{name: a, model: {base_url: 'http://h'}}", "members.0.model: Name the model"),
        ("{name: a, agent: AgentTeamEnvironment}", "members.0.agent: .*config: config:"),
        ("{name: a, agent: AgentTeamEnvironment, config: {config: panel.yaml}}", "includes itself"),
        ("{name: a}, {name: a}", "two members named 'a'"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(member, words):
    with pytest.raises(ConfigError, match=f"^panel.yaml: .*{words}"):
        load(f"name: s\nmembers: [{member}]")
