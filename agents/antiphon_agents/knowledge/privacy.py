"""Keeping what one caller said out of what others are told."""

import re

from .sameness import concepts
from .terms import particulars

LONGEST_QUESTION = 300
FEWEST_CONCEPTS = 2
IDENTIFIER = re.compile(r"\S@\S|\d(?:[ -]?\d){6}")
ABOUT_ONESELF = re.compile(
    r"(?i)\b(?:i am|i['’]m|i['’]ve"
    r"|i (?:was|had|have(?! to)|live|work|weigh|earn|own|bought|ordered)"
    r"|we(?: are|['’]re)|my (?:name|wife|husband|partner|son|daughter|child|kid|baby"
    r"|mother|mum|mom|father|dad|friend|boss|doctor)s?)\b"
)
FRAME = re.compile(r"(?i)\bi(?: was| am|['’]m) (?:just )?(?:wondering|curious)")
LEANS_ON_CONTEXT = re.compile(
    r"(?i)^\W*(?:and|what about|how about)\b|\b(?:that|this|those|these|them|he|she)\W*$"
)


def is_general(question: str) -> bool:
    """One sentence that stands by itself, and tells nothing of its asker."""
    question = FRAME.sub("", question).strip()
    return (
        len(question) <= LONGEST_QUESTION
        and len(set(concepts(question))) >= FEWEST_CONCEPTS
        and not re.search(r"(?<=[a-z]{3})[.!?]\s+\w|\n", question)
        and not any(each.search(question) for each in (IDENTIFIER, ABOUT_ONESELF, LEANS_ON_CONTEXT))
    )


def repeats(text: str, private: str, public: str) -> bool:
    """Whether `text` has anything from `private` that is not also in `public`."""
    return bool(_marks(text) & (_marks(private) - _marks(public)))


def _marks(text: str) -> set[str]:
    return {*concepts(text), *particulars(text)} - {"not"}
