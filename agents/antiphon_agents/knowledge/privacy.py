"""Keeping what one caller said out of what others are told."""

import re

from .sameness import concepts, form_of
from .terms import particulars

LONGEST_QUESTION = 300
FEWEST_CONCEPTS = 2
ASPECTS = "duration cost when where who why how size weight height age distance speed frequency"
"""What a question asks of its subject. A passage seldom has these words."""
IDENTIFIER = re.compile(r"(?i)\S@\S|\d(?:[ -]?\d){6}|\d+ \w+ (?:street|road|avenue|lane|drive)\b")
FULL_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+ [A-Z][a-z]+")
PRONOUN = re.compile(r"(?i)\b(?:it|its|my|our|this|that|they|their|them)\b")
ABOUT_ONESELF = re.compile(
    r"(?i)\b(?:i am|i['’]m|i['’]ve"
    r"|i (?:was|had|have(?! to)|live|work|weigh|earn|own|bought|ordered)"
    r"|we(?: are|['’]re)|my (?:name|wife|husband|partner|son|daughter|child|kid|baby"
    r"|mother|mum|mom|father|dad|friend|boss|doctor|neighbou?r)s?)\b"
)
FRAME = re.compile(r"(?i)\bi(?: was| am|['’]m) (?:just )?(?:wondering|curious)")
LEANS_ON_CONTEXT = re.compile(
    r"(?i)^\W*(?:and|what about|how about)\b|\b(?:that|this|those|these|them|he|she)\W*$"
)


def is_general(question: str) -> bool:
    """One sentence that stands by itself, and tells nothing of its asker."""
    question = FRAME.sub("", question).strip()
    telling = subject_of(question) if PRONOUN.search(question) else set(concepts(question))
    return (
        len(question) <= LONGEST_QUESTION
        and len(telling) >= FEWEST_CONCEPTS
        and not re.search(r"(?<=[a-z]{3})[.!?]\s+\w|\n", question)
        and not any(each.search(question) for each in (IDENTIFIER, ABOUT_ONESELF, LEANS_ON_CONTEXT))
    )


def subject_of(question: str) -> set[str]:
    return set(concepts(question)) - set(concepts(ASPECTS))


def told_in(background: str) -> str:
    """Less the agent's own words, and the caller's greetings and general questions."""
    lines = (line for line in background.splitlines() if not line.startswith("assistant: "))
    said = (line.removeprefix("user: ") for line in lines)
    return "\n".join(
        text
        for text in said
        if concepts(text) and not (form_of(text) == "open" and is_general(text))
    )


def repeats(text: str, private: str, public: str) -> bool:
    """Whether `text` has anything from `private` that is not also in `public`."""
    return bool(_marks(text) & (_marks(private) - _marks(public)))


def _marks(text: str) -> set[str]:
    return {*concepts(text), *particulars(text)} - {"not"}
