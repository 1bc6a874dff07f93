"""Whether a passage bears out a claim, going by their words."""

import re
from collections.abc import Iterable

from ..symposium.stances import sentences
from .records import Passage
from .sameness import concepts
from .terms import NEGATIONS, particulars, stem, words

LEAST_SHARE = 0.7
NEGATION = "not"


def news_in(claim: str, question: str) -> set[str]:
    """What it says that the question did not."""
    return set(concepts(claim)) - set(concepts(question)) - {NEGATION}


def text_of(passage: Passage) -> str:
    return f"{passage.label}\n{passage.text}"


def has_particulars(text: str, of: str) -> bool:
    return particulars(of) <= {stem(word) for word in words(text)}


def is_negative(text: str) -> bool:
    return any(word.casefold() in NEGATIONS for word in words(text))


def supports(passage: Passage, claim: str, question: str) -> bool:
    """It has the claim's names and numbers and most of its words, and does not say the opposite."""
    said, there = set(concepts(claim)) - {NEGATION}, set(concepts(text := text_of(passage)))
    news = news_in(claim, question)
    counted = news or said
    if not (counted and len(counted & there) >= LEAST_SHARE * len(counted)):
        return False
    lines = sentences(re.sub(r"\n(?=[a-z0-9(])", " ", passage.text))
    closest = max(lines, key=lambda line: len(said & set(concepts(line))), default="")
    figures = {
        each for each in news if each[0].isdigit()
    }  # another sentence's are of something else
    return (
        figures <= set(concepts(closest))
        and has_particulars(text, claim)
        and is_negative(closest) == is_negative(claim)
    )


def supporting(passages: Iterable[Passage], claim: str, question: str) -> list[Passage]:
    """None, unless each sentence of the claim has one."""
    passages = list(passages)
    lines = [line for line in sentences(claim) if set(concepts(line)) - {NEGATION, "yes"}]
    found = [[each for each in passages if supports(each, line, question)] for line in lines]
    return list(dict.fromkeys(each for some in found for each in some)) if all(found) else []


def says_as_much(text: str, answer: str, question: str) -> bool:
    """Whether `text` gives the same answer, and perhaps more."""
    facts = particulars(answer) - {stem(word) for word in words(question)}
    if facts:
        return facts <= {stem(word) for word in words(text)}
    news = news_in(answer, question)
    return len(news & set(concepts(text))) >= len(news) / 2 and is_negative(text) == is_negative(
        answer
    )
