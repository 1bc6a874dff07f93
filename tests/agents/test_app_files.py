"""The files in which operators define agents."""

import os
from pathlib import Path

import pytest

from antiphon_agents import ConfigError, Summarizer, load_agents

SIMPLE = """\
agents:
  café:
    instructions: |
      Take orders.
      Be brief.
    greeting: No
    idle_seconds: 7
    vocabulary: [007, Zoë]
    tools: [menu.py:price]
"""
FULL = """\
agents:
  desk:
    model: groq:small
    handoffs: billing
    memory: {summarize: true, recent_window: 4}
    tools:
      - workflow: refund
      - webhook: https://${SHOP}/orders/{id}
        name: order
        method: get
        confirm: yes
        parameters:
          properties: {id: {type: string, maxLength: 9, enum: ["1", no]}}
          required: [id]
  billing:
    handoffs: [desk]
    output: {type: array, minItems: 1}
    tools:
      - mcp: python "my server.py"
workflows:
  refund:
    timeout: 9
    steps:
      - {id: check, prompt: "Check {input}", attempts: 2}
"""


def load(text, name="antiphon.yaml", **options):
    Path(name).write_text(text, **options)
    return load_agents(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_is_read_however_it_was_saved(encoding, newline):
    Path("menu.py").write_text("def price(dish: str): ...")
    [agent] = load(SIMPLE, encoding=encoding, newline=newline).values()
    assert (agent.name, agent.instructions) == ("café", "Take orders.\nBe brief.\n")
    assert (agent.greeting, agent.idle_seconds, agent.vocabulary) == ("No", 7, ("007", "Zoë"))
    assert list(agent.toolbox) == ["price"]


def test_yaml_defines_every_kind_of_tool():
    os.environ["SHOP"] = "shop.example"
    desk, billing = load(FULL).values()
    assert list(desk.toolbox) == ["refund", "order", "transfer_to_billing"]
    assert (desk.memory, desk.model) == (Summarizer(recent_window=4), "groq:small")
    order = desk.toolbox["order"]
    assert order.confirm is True
    assert order.spec.parameters["properties"]["id"]["enum"] == ["1", "no"]
    assert billing.output == {"type": "array", "minItems": 1}
    assert (list(billing.toolbox), len(billing.toolbox.servers)) == (["transfer_to_desk"], 1)


@pytest.mark.parametrize(
    ("line", "key", "fix"),
    [
        ("greting: Hi", "greting", "Did you mean 'greeting'?"),
        ("model: antropic:x", "model", "Did you mean 'anthropic'?"),
        ("model: gpt-6-luna", "model", "provider:model"),
        ("models: {sumary: 'groq:x'}", "", "Did you mean 'summary'?"),
        ("reasoning: maybe", "reasoning", "Write true or false"),
        ("temperature: 9", "temperature", "less than or equal to 2"),
        ("instructions: [a, b]", "instructions", "Write text"),
        ("handoffs: [b]", "handoffs", "Choose from: a"),
        ("tools: [price]", "tools.0", "tools.py:function"),
        ("tools: [{url: x}]", "tools.0", "`webhook`"),
        ("tools: [{webhook: 'http://h'}]", "tools.0.name", "Add it"),
        ("tools: [{webhook: '${NOPE}', name: n}]", "tools.0.webhook", "NOPE is not set"),
        ("tools: [{webhook: 'http://h/{id}', name: n}]", "tools.0", "required parameter"),
        ("memory: {recent_window: 3}", "memory", "Add `summarize: true`"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(line, key, fix):
    with pytest.raises(ConfigError) as caught:
        load(f"agents:\n  a:\n    {line}\n")
    assert str(caught.value).startswith(f"antiphon.yaml: agents.a.{key}".rstrip("."))
    assert fix in str(caught.value)


def test_the_default_agent_of_a_python_file_is_the_one_that_hands_off():
    code = "from antiphon_agents import Agent\nb = Agent('b')\na = Agent('a', handoffs=[b])\n"
    assert list(load(code, "two_agents.py")) == ["a", "b"]
