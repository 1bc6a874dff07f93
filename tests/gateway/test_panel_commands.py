"""`antiphon consult` and `antiphon eval`."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from antiphon_gateway.cli import cli
from antiphon_gateway.commands.evaluate import wilson_interval
from antiphon_gateway.commands.questions import Question

APP = """
from antiphon_agents import Agent
from tests.support.panel import member, panel, report

members = member("ash", 4, 0), member("birch", 5, 0), member("cedar", 5, 0)
agent = Agent("a", symposium=panel(*members, reports=report(answer="It is 2 + 4 = 6.")))
"""


def run(*arguments):
    Path("panel_app.py").write_text(APP)
    return CliRunner().invoke(cli, [*arguments, "panel_app.py"])


def test_consult_shows_the_phases_and_then_the_report():
    result = run("consult", "How much?")
    assert result.stderr.startswith("Each member answers alone\n  ash, 0.0 s: 4\n")
    assert result.stdout.startswith("It is 2 + 4 = 6.\n\nConsensus:")
    assert result.stdout.endswith("The members did not all agree.\n")
    assert json.loads(run("consult", "How much?", "--json").stdout)["task"] == "How much?"
    assert run("consult", " ").stderr == "Error: The question is empty.\n"


def test_eval_counts_right_fixed_and_broken_answers():
    lines = [json.dumps({"question": "How much?", "answer": each}) for each in (4, "5", 5.0, 6)]
    Path("q.jsonl").write_text("\r\n".join(lines) + "\r\n\r\n", "utf-8-sig")
    table = run("eval", "q.jsonl").stdout.splitlines()[2:5]
    cells = [[cell.strip() for cell in row.split("|")] for row in table]
    assert [[*row[1:6], row[7]] for row in cells] == [
        ["One model alone", "1 of 4, 25%", "5%-70%", "0", "0", "15"],
        ["Majority vote", "2 of 4, 50%", "15%-85%", "2", "1", "45"],
        ["Symposium", "1 of 4, 25%", "5%-70%", "1", "1", "150"],
    ]
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)


def test_a_bad_line_is_named():
    Path("q.jsonl").write_text('\n{"question": "How much?"}\n')
    assert run("eval", "q.jsonl").stderr.startswith(
        "Error: q.jsonl, line 2: answer: Field required"
    )


@pytest.mark.parametrize(
    ("right", "writeup", "is_right"),
    [
        ("1200", "It is 40 * 30.\nAnswer: $1,200.00", True),
        ("12", "Answer: 120", False),
        ("3", "So 10-7 leaves 3.", True),
        ("-3", "Answer: 3", False),
        ("Friday", "The answer is that it falls on a friday.", True),
        ("Friday", "Answer: not Friday", False),
        ("no", "Answer: Yes, no doubt.", False),
        ("A", "Answer: B is a fit", False),
    ],
)
def test_checking_an_answer(right, writeup, is_right):
    assert Question(question="?", answer=right).is_right(writeup) is is_right
