"""Questions as knowledge compares them, and documents as it reads them."""

import html
import unicodedata
from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from antiphon_agents import InputError
from antiphon_agents.knowledge import terms
from antiphon_agents.knowledge.formats import LONGEST_PASSAGE, read_passages
from antiphon_agents.knowledge.questions import key_of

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
    for term in [*terms.terms(text), *terms.particulars(text), *terms.codes(text)]:
        assert term
        assert not {0, *b"\"'"} & set(term.encode())
    assert terms.has_phrase(text, text)


@seeded()
@given(QUESTIONS, st.integers(0, 10**30))
def test_another_number_makes_another_question(question, number):
    assert key_of(f"{question} for {number}?") != key_of(f"{question} for {number + 1}?")


@seeded()
@given(QUESTIONS, QUESTIONS, one_of("not", "again", "my", "used"))
def test_another_word_makes_another_question(before, after, word):
    assert key_of(f"Is {before} {word} {after} free?") != key_of(f"Is {before} {after} free?")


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
