"""Telling that a question is one that was asked before."""

import hashlib
import re
import unicodedata
from typing import Literal

from .terms import QUESTION_WORDS, with_digits, words

ASKING_WORDS = QUESTION_WORDS | {"what", "which"}
OPENERS = frozenset(
    "am are can could did do does has have is may must should was were will would".split()
)
CONTRACTION = re.compile(r"(?i)\b(what|when|where|who|how|why)'s\b")
PUNCTUATION = re.compile(r'(?<=[^\W\d])[.?!]+$|(?<=[^\s,.?])[,.?]+(?=\s|$)|\s[.?]$|["“”¿]')
"""Only what a transcriber may add or leave out. It is not the dot of .5, nor the mark of 5!."""

Form = Literal["open", "yes or no", "statement"]


def key_of(question: str) -> str:
    """The same for the same words in the same order, however they were typed or transcribed.

    A wrong match gives a caller a wrong answer, so no word is left out or taken for another.
    It is a digest, so that a question can be recognized without being stored.
    """
    text = unicodedata.normalize("NFC", question.encode(errors="replace").decode())
    text = (text.lower() if text.isupper() else text).replace("’", "'")
    text = with_digits(PUNCTUATION.sub("", CONTRACTION.sub(r"\1 is", text.strip())))
    # Other capitals carry meaning, as in MW and mW, or -D and -d.
    said = (w.lower() if w[0].isalpha() and w[1:] == w[1:].lower() else w for w in text.split())
    return hashlib.sha256(" ".join(said).encode()).hexdigest()


def form_of(text: str) -> Form:
    """A request, such as "Can you cancel it?", counts as a statement."""
    first, second, *rest = *(word.casefold() for word in words(text)), "", ""
    if ASKING_WORDS & {first, second, *rest}:
        return "open"
    if first in OPENERS:
        return "statement" if second == "you" and first not in ("do", "are") else "yes or no"
    return "yes or no" if text.rstrip().endswith("?") else "statement"
