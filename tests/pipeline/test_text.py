"""Judging the caller's words, and preparing ours."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_pipeline.languages.phrases import PhraseSplitter
from antiphon_pipeline.languages.speakable import speakable
from antiphon_pipeline.turns.endings import judge
from antiphon_pipeline.turns.machine import Verdict


def split(pieces):
    splitter = PhraseSplitter()
    return [phrase for piece in pieces for phrase in splitter.feed(piece)] + splitter.flush()


@settings(deadline=None)
@given(st.lists(st.text("ab1 .,!?\n[]()`$好。", max_size=8), max_size=40))
def test_phrases_add_up_to_the_text(pieces):
    assert "".join(split(pieces)) == "".join(pieces)


@pytest.mark.parametrize("chunks", [list, lambda text: [text]], ids=["by character", "whole"])
def test_no_cut_falls_inside_a_token(chunks):
    text = "Dr. Lee charges $3.50 (cash only.) Write to a.b@example.com."
    assert split(chunks(text)) == [
        "Dr. Lee charges $3.50 (cash only.) ",
        "Write to a.b@example.com.",
    ]


def test_only_the_first_phrase_is_cut_short():
    assert split("Of course, I can. First, open it, then wait.") == [
        "Of course,",
        " I can. ",
        "First, open it, then wait.",
    ]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Dr. Lee charges $3.50.", "Doctor Lee charges 3 dollars and 50 cents."),
        ("$1, £0.01 or €2.5m", "1 dollar, 1 penny or 2.5 million euros"),
        ("At 9:05 a.m. or 3:00.", "At 9 oh 5 AM or 3 o'clock."),
        ("Call (555) 123-4567.", "Call 5 5 5, 1 2 3, 4 5 6 7."),
        ("a.b@example.com", "A dot B at example dot com"),
        ("In 1994, on 2026-03-02.", "In 19 94, on March 2nd, 20 26."),
        ("It takes 3-5 days, 20% less.", "It takes 3 to 5 days, 20 percent less."),
        ("The 21st floor", "The 21st floor"),
        ("```\ncode\n``` 🎉", ""),
    ],
)
def test_text_is_said_as_people_say_it(written, said):
    assert speakable(written, "en", {}) == said


@pytest.mark.parametrize(
    ("verdict", "texts"),
    [
        (Verdict.NOISE, ["", " ... ", "♪"]),
        (Verdict.FINISHED, ["Yes", "Okay.", "What is it for?", "715-139-0787", "It was $89."]),
        (Verdict.UNSURE, ["Hello.", "I lost my card"]),
        (Verdict.UNFINISHED, ["I lost it and.", "It is, um.", "Hi, my name is Ada Byron.", "715"]),
    ],
)
def test_the_words_say_whether_a_thought_is_finished(verdict, texts):
    assert [judge(text, over_reply=False) for text in texts] == [verdict] * len(texts)


def test_only_agreement_is_a_backchannel():
    for text in ("Okay.", "Mm-hmm.", "Yeah, right.", "Uh-huh"):
        assert judge(text, over_reply=True) is Verdict.BACKCHANNEL
    for text in ("No.", "Stop.", "Okay, but wait."):
        assert judge(text, over_reply=True).is_turn
