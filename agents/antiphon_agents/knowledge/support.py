"""Whether a passage bears out a claim, going by their words."""

import itertools
import re
from collections.abc import Sequence

from ..symposium.stances import sentences
from .records import Passage
from .terms import NEGATIONS, particulars, stem, terms, words

CLOSELY, LOOSELY = 0.7, 0.3
"""Shares of a claim's words. The second is for a claim that a model will check too."""
UNITS = (
    "seconds minutes hours days weeks months years percent dollars euros pounds cents grams "
    "kilograms milligrams litres metres kilometres miles inches degrees"
)
DOES_NOT_KNOW = re.compile(
    r"(?i)\b(?:(?:do not|don.t) (?:know|have)|not (?:sure|aware|able|certain)|unsure|unable"
    r"|no (?:information|idea|access)|(?:cannot|can.t) (?:say|tell|confirm|find))\b"
)


def concepts(text: str) -> list[str]:
    """Its terms, less negations, which are compared apart."""
    negations = set(map(stem, NEGATIONS))
    return [term for term in terms(text) if term not in negations]


def news_in(claim: str, question: str) -> set[str]:
    """What it says that the question did not."""
    return set(concepts(claim)) - set(concepts(question))


def text_of(passage: Passage) -> str:
    return f"{passage.label}\n{passage.text}"


def has_particulars(text: str, of: str) -> bool:
    return particulars(of) <= {stem(word) for word in words(text)}


def is_negative(text: str) -> bool:
    return any(word.casefold() in NEGATIONS for word in words(text))


def supports(passage: Passage, claim: str, question: str, share: float = CLOSELY) -> bool:
    """It has the claim's names and figures and enough of its words, and does not say otherwise."""
    said, there = set(concepts(claim)), set(concepts(text := text_of(passage)))
    news = news_in(claim, question)
    counted = news or said
    if not (counted and len(counted & there) >= share * len(counted)):
        return False
    lines = _sentences_in(passage)
    closest = max(lines, key=lambda line: len(said & set(concepts(line))), default="")
    figures = {each for each in news if each[0].isdigit()}
    placed = set(concepts(closest)) | {figure for figure, _ in _measures(claim) & _measures(text)}
    return (
        figures <= placed  # another sentence's may be of something else
        and not _other_units(claim, text)
        and has_particulars(text, claim)
        and is_negative(closest) == is_negative(claim)
    )


def supporting(
    passages: Sequence[Passage], claim: str, question: str, *, closely: bool
) -> list[Passage]:
    """Closely, each sentence needs one. Otherwise the first does, and every name and figure."""
    lines = [line for line in sentences(claim) if set(concepts(line)) - {"yes"}]
    share = CLOSELY if closely else LOOSELY
    found = [[p for p in passages if supports(p, line, question, share)] for line in lines]
    evidence = list(dict.fromkeys(each for some in found for each in some))
    is_covered = all(found if closely else found[:1])
    return (
        evidence if is_covered and has_particulars("\n".join(map(text_of, evidence)), claim) else []
    )


def quotation(passage: Passage, claim: str, question: str, *, closely: bool) -> str:
    """The passage's own sentences that have the claim's news, if it bears the claim out by itself.

    Closely, no other sentence may fit the question better, beyond what the heading says for all.
    """
    if not supporting([passage], claim, question, closely=closely):
        return ""
    lines = {line: set(concepts(line)) for line in _sentences_in(passage)}

    def source_of(said: str) -> str:
        news, whole = news_in(said, question), set(concepts(said))
        return max(lines, key=lambda line: (len(news & lines[line]), len(whole & lines[line])))

    borne_out = (said for said in sentences(claim) if supports(passage, said, question, LOOSELY))
    chosen, asked = set(map(source_of, borne_out)), news_in(question, passage.label)
    fit = {line: len(asked & there) for line, there in lines.items()}
    if closely and max(fit.values()) not in map(fit.get, chosen):
        return ""
    return " ".join(line for line in lines if line in chosen)


def is_singled_out(passage: Passage, among: Sequence[Passage], question: str) -> bool:
    """Whether it has at least two of the question's terms, and more than any other passage."""
    asked = set(concepts(question))
    shared = {each: len(asked & set(concepts(text_of(each)))) for each in among}
    return shared.pop(passage) > max([1, *shared.values()])


def share_within(text: str, of: str) -> float:
    said = set(concepts(of))
    return len(said & set(concepts(text))) / max(1, len(said))


def says_as_much(text: str, answer: str, question: str) -> bool:
    """Whether `text` gives the same answer, and perhaps more."""
    if facts := particulars(answer) - {stem(word) for word in words(question)}:
        return facts <= {stem(word) for word in words(text)} and not _other_units(answer, text)
    news = news_in(answer, question)
    has_news = len(news & set(concepts(text))) >= len(news) / 2
    return has_news and is_negative(text) == is_negative(answer) and not DOES_NOT_KNOW.search(text)


def _sentences_in(passage: Passage) -> list[str]:
    return sentences(re.sub(r"\n(?=[a-z0-9(])", " ", passage.text))


def _measures(text: str) -> set[tuple[str, str]]:
    units = concepts(UNITS)
    return {
        pair
        for pair in itertools.pairwise(concepts(text))
        if pair[0][0].isdigit() and pair[1] in units
    }


def _other_units(claim: str, text: str) -> bool:
    """As with 30 days and 30 hours."""
    theirs = _measures(text)
    return any(figure in dict(theirs) for figure, _ in _measures(claim) - theirs)
