"""Questions as knowledge compares them, and documents as it reads them."""

import html
import unicodedata
from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from antiphon_agents import InputError
from antiphon_agents.knowledge import privacy, terms
from antiphon_agents.knowledge.formats import LONGEST_PASSAGE, read_passages
from antiphon_agents.knowledge.sameness import ask_the_same

from .inputs import ODD_CHARACTERS, one_of, seeded, texts, unicode_texts

QUESTIONS = texts(
    *" ?.,-+$%`_",
    *[" ", "how ", "is ", "can't ", "not ", "from ", "to ", "by ", "Paris ", "fee ", "owned "],
    *["twenty ", "one ", "hundred ", "million ", "point ", "first ", "3", "A ", "[1]", "C++"],
)
BODIES = texts(
    *[" ", "\n", "\n\n", ". ", "Word", "- ", "```", "long " * 150, "x" * 700, "a-b"],
    odd=[each for each in ODD_CHARACTERS if each not in "\0\ufeff\u0301"],
)
MARKUP = unicode_texts(
    *["<html>", "<h1>", "</h1>", "<h2>", "<p>", "<pre>", "<nav>", "<td>", "<!--", "-->", "&#"],
    *["<title>", "<![", "<meta charset=", "utf-16", ">", "# ", "\n", "word", "%PDF", "PK\x03\x04"],
)


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


@seeded(60)
@given(QUESTIONS)
def test_terms_are_words_that_a_database_can_take(text):
    for term in [*terms.terms(text), *terms.particulars(text)]:
        assert term
        assert not {0, *b"\"'"} & set(term.encode())
    assert terms.has_phrase(text, text)


@seeded(60)
@given(QUESTIONS, QUESTIONS, QUESTIONS)
@example("from to to", "from", "")
def test_sameness_goes_both_ways(shared, one, other):
    one, other = f"{shared} {one}", f"{other} {shared}"
    assert ask_the_same(one, other) == ask_the_same(other, one)


@seeded()
@given(QUESTIONS, st.integers(0, 10**30))
def test_another_number_makes_another_question(question, number):
    assert not ask_the_same(f"{question} for {number}?", f"{question} for {number + 1}?")


@seeded()
@given(QUESTIONS, QUESTIONS, one_of("ada@example.com", "555 123 4567", "my wife", "12 Elm Street"))
def test_no_question_with_private_details_is_general(before, after, detail):
    assert not privacy.is_general(f"What is the refund fee {before} {detail} {after}")


@seeded(60)
@given(BODIES, one_of("a.md", "a.html"))
@example("x" * 350 + "\n\n" + "x" * 349, "a.md")
def test_passages_are_short_and_lose_no_text(body, name):
    page = f"<meta charset=utf-8><p>{html.escape(body)}." if name == "a.html" else f"{body}."
    passages = [text for _, text in read_passages(page.encode(), name)]
    assert squeezed("".join(passages)) == squeezed(f"{body}.")
    assert all(len(text) <= LONGEST_PASSAGE for text in passages)


@seeded(60)
@given(MARKUP.map(str.encode) | st.binary(), one_of("a.md", "a.html", "a.pdf", "a.docx"))
@example(b"<!---->" * 200 + b"word", "a.md")
@example(b"<?xml>" * 200 + b"word", "a.md")
@example(b"<html>&#xd83d;", "a.md")
def test_any_file_gives_text_that_can_be_stored_or_is_refused(data, name):
    with suppress(InputError):
        for place, text in read_passages(data, name):
            assert text.strip()
            assert b"\0" not in f"{place}{text}".encode()
