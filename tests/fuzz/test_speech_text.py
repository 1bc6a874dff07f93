"""A model's text on its way to a voice, and a caller's on its way to a turn."""

import itertools
import unicodedata

from hypothesis import example, given
from hypothesis import strategies as st

from antiphon_agents import Agent, TextDelta
from antiphon_agents.thinking import ThinkingFilter
from antiphon_pipeline.languages.phrases import LONGEST_MARKUP_CHARACTERS, PhraseSplitter
from antiphon_pipeline.languages.speakable import speakable
from antiphon_pipeline.session.output import Output
from antiphon_pipeline.turns.endings import judge
from antiphon_pipeline.turns.machine import Verdict

from .inputs import chunked, one_of, seeded, texts, unicode_texts

PROSE = texts(*" .,!?:-*`[]()。", " ", " ", "word", "Dr", "1", "```", "](", "well " * 40, most=30)
WRITTEN = texts(
    *" $€£.,:-+%#~@*_<>&;()[]",
    *["1", "12", "555", "1234", "1994", "2026-03-", "00", "٠٠", "pm", "a.m.", "k", "bn", "İ"],
    *[" billion", " bıllıon", "K", "°C", "Dr", "www.", "https://", ".com", "&#", "&#x", "&amp;"],
    *[
        *"/x|✅❌⭐½\"'TZ₹²ſ\n",
        "0",
        "Jan ",
        "Mon",
        "code ",
        "IV",
        "USD",
        "kg",
        "2027-01-05",
        "14:30",
    ],
)
PLAIN_WORDS = st.lists(one_of("red", "Köln", "好", "it's", "naïve"), min_size=1, max_size=8)
SAID = texts(*" .,?-$", " ", "okay", "mm", "and", "hello", "my name is Ada", "one", "555")


@seeded(60)
@given(chunked(PROSE), st.booleans())
def test_phrases_are_bounded_and_lose_no_text(chunks, stalls):
    splitter, phrases = PhraseSplitter(), []
    for chunk in chunks:
        phrases += splitter.feed(chunk) + (splitter.flush_sentence() if stalls else [])
    phrases += splitter.flush()
    assert "".join(phrases) == "".join(chunks)
    assert all(0 < len(phrase) <= LONGEST_MARKUP_CHARACTERS for phrase in phrases)


@seeded()
@given(chunked(texts("It costs $3.50. ", "Ask Dr. Lee. ", "See [a. b](c). ", "Why? ", odd=())))
def test_sentences_are_cut_alike_however_they_arrive(chunks):
    def split(chunks):
        splitter = PhraseSplitter()
        splitter.feed("The first is cut early. ")
        return [phrase for chunk in chunks for phrase in splitter.feed(chunk)] + splitter.flush()

    assert split(chunks) == split(["".join(chunks)])


@seeded(150)
@given(WRITTEN, one_of("en", "de", "hi", ""), st.dictionaries(WRITTEN, WRITTEN, max_size=1))
@example("&#" + "9" * 4400, "en", {})
def test_a_voice_gets_only_what_it_can_say(written, language, pronunciations):
    said = speakable(written, language, pronunciations)
    assert said == " ".join(said.split())
    assert not any(unicodedata.category(c).startswith("C") or c in "[]" for c in said)
    assert language != "en" or not set(said) & set("*<>")
    assert not said or any(map(str.isalnum, said))


@seeded()
@given(PLAIN_WORDS, one_of("{}", "**{}**", "# {}", "- {}", "[{}](a.b)", "<b>{}</b>", "`{}` 🎉"))
def test_markup_goes_and_its_words_stay(words, markup):
    assert speakable(markup.format(" ".join(words)), "en", {}) == " ".join(words)


@seeded()
@given(st.lists(PROSE, max_size=3), st.floats(0, 4), st.floats(0, 4))
def test_what_was_heard_is_a_beginning_that_grows_with_time(phrases, one, other):
    output = Output(Agent("helper"), spoken=True)
    for phrase in phrases:
        output.begin_phrase(phrase, 1)
        output.sent_seconds += 1
    less, more = (output.cut(seconds).text for seconds in sorted([one, other]))
    assert more.startswith(less)
    assert output.whole().text.startswith(more)


@seeded(100)
@given(SAID)
@example("m" * 400 + " no")
def test_speaking_over_a_reply_only_makes_backchannels(text):
    alone, over = (judge(text, over_reply=over_reply) for over_reply in (False, True))
    assert alone is not Verdict.BACKCHANNEL
    assert over in (alone, Verdict.BACKCHANNEL)
    assert (alone is Verdict.NOISE) != any(c.isalnum() or c in "_'" for c in text)
    assert judge(f" {text}\n", over_reply=False) is alone
    assert judge(f"{text} stop", over_reply=True).is_turn


@seeded(100)
@given(chunked(unicode_texts("<think>", "</think>", "<", "</", "think", ">", "<thi", "word")))
def test_thoughts_are_told_from_text_however_they_arrive(chunks):
    thinking = ThinkingFilter()
    events = [event for chunk in chunks for event in thinking.feed(chunk)] + thinking.flush()
    rest, wanted = "".join(chunks), {"<think>": "", "</think>": ""}
    for tag in itertools.cycle(wanted):
        before, found, rest = rest.partition(tag)
        wanted[tag] += before
        if not found:
            break
    assert "".join(e.text for e in events if isinstance(e, TextDelta)) == wanted["<think>"]
    assert "".join(e.text for e in events if not isinstance(e, TextDelta)) == wanted["</think>"]
