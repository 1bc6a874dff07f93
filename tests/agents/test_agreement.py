"""Which answers agree to a question, and which transcripts are that question."""

from pathlib import Path

import pytest

from antiphon_agents.tools.agreement import agrees
from antiphon_agents.tools.spelling import says_the_same

ANSWERS = Path(__file__).with_name("answers")
TWO_REFUNDS = ["Order 1: Shall I refund it?", "Order 2: Shall I refund it?"]


def judged(name, mark):
    verdicts = {}
    for line in (ANSWERS / name).read_text("utf-8").splitlines():
        if line.startswith("?"):
            question = line[2:]
        elif line.startswith(mark):
            verdicts[question, line[2:]] = agrees(line[2:], [question])
    return verdicts


@pytest.mark.parametrize("name", ["tuning.txt", "held_out.txt"])
def test_most_agreement_counts_and_nothing_else_does(name):
    agreements, others = judged(name, "+"), judged(name, "-")
    assert [answer for answer, verdict in others.items() if verdict] == []
    assert sum(agreements.values()) / len(agreements) > 0.88


@pytest.mark.parametrize(
    "answer", ["Yes, that is correct", "Yes, book it", "Sounds good", "Yeah go for it"]
)
@pytest.mark.parametrize("question", ["Shall I reserve a table for 2?", "Send 50 euros?"])
def test_ordinary_agreement_suits_any_question(answer, question):
    assert agrees(answer, [question])


@pytest.mark.parametrize(
    ("answer", "questions", "expected"),
    [
        ("Yes, refund them.", TWO_REFUNDS, True),
        ("Yes, both.", TWO_REFUNDS, True),
        ("Yes, order 2.", TWO_REFUNDS, False),
        ("Yes, both.", [*TWO_REFUNDS, "Order 3: Shall I refund it?"], False),
        ("Yes, cancel it.", ["Cancel the taxi?", "Book a table?"], False),
        ("Yes, send it now.", ["Shall I send it?"], True),
        ("Yes, send it now.", ["Shall I send it on Friday?"], False),
        ("Yes. " * 1000, ["Shall I send it?"], False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_answer_must_agree_to_all_that_was_asked(answer, questions, expected):
    assert agrees(answer, questions) is expected


@pytest.mark.parametrize(
    ("written", "transcript"),
    [
        ("Send 50 euros to Ann?", "send fifty euros to Ann."),
        ("Send €1250?", "Send one thousand two hundred and fifty euros?"),
        ("Send 1250.00 dollars?", "Send $1,250?"),
        ("Send 100 pounds?", "Send a hundred pounds?"),
        ("Charge $42.10?", "Charge forty-two dollars and ten cents?"),
        ("Charge $42.05?", "Charge forty-two dollars and five cents?"),
        ("Cancel order A-1042?", "Cancel order A one zero four two?"),
        ("On January 5, 2027?", "On January fifth, twenty twenty-seven?"),
        ("At 2:05 PM?", "At two oh five p.m.?"),
        ("At 9:00 AM?", "At nine AM?"),
        ("Email ana@example.com?", "E-mail Ana at example dot com?"),
        ("Soll ich 50 Euro senden?", "Soll ich fünfzig Euro senden?"),
    ],
)
def test_a_transcript_may_spell_a_question_otherwise(written, transcript):
    assert says_the_same(written, transcript)


@pytest.mark.parametrize(
    ("written", "transcript"),
    [
        ("Send 50 euros?", "Send fifteen euros?"),
        ("Send 500 euros?", "Send 50 euros?"),
        ("Send 500 euros?", "Send 5.00 euros?"),
        ("Send 50.5 euros?", "Send 505 euros?"),
        ("Send 10.50 euros?", "Send 10.05 euros?"),
        ("Send $50?", "Send €50?"),
        ("Add -50?", "Add 50?"),
        ("Refund orders 1, 2?", "Refund orders twelve?"),
        ("Pay Ann?", "Pay Anna?"),
        ("Pay Ann?", "Don't pay Ann?"),
        ("Pay Ann?", "Pay Ann? Or is there anything else?"),
        ("Pay Ann from Bob?", "Pay Bob from Ann?"),
        ("Pay Ann 50 euros?", "Pay Ann"),
        ("At 2:30 PM?", "At two thirty AM?"),
        ("राम को भेजें?", "रीमा को भेजें?"),
    ],
)
def test_another_amount_name_or_meaning_is_another_question(written, transcript):
    assert not says_the_same(written, transcript)
