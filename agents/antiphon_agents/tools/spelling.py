"""Comparing what was written with a transcript of it, which may spell the same words otherwise."""

import re
import unicodedata
from itertools import accumulate, pairwise

from text_to_num import alpha2digit

NUMBER_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")
CURRENCY = "[$€£₹]"
SPELLINGS = {
    r"['’]": "",
    r"(?<=\d),(?=\d{3}(?!\d))": "",
    r"(?<=\d),(?=\d)": ".",
    r"(?<!\w)\.(?=\d)": "0.",
    rf"(?<!\w)[-−](?={CURRENCY}?\d)|\bnegative\b": " minus ",
    r"(?<=\d)(?:st|nd|rd|th)\b|(?<=\d):00(?![\d:])|\boclock\b|\bdot\b": "",
    r"\boh (?=\d)": "0",
    rf"({CURRENCY}) ?(\d+(?:\.\d+)?)": r"\2 \1",
    r"\bdollars?\b": "$",
    r"\beuros?\b": "€",
    r"\bpounds?\b": "£",
    r"\brupees?\b": "₹",
    rf"(\d) ({CURRENCY}),? (?:and )?(\d) (?:cents?|pence)\b": r"\1.0\3 \2",
    rf"(\d) ({CURRENCY}),? (?:and )?(\d\d) (?:cents?|pence)\b": r"\1.\3 \2",
    rf"(?:(\.\d*[1-9])|\.)0*(?= {CURRENCY})(?<=0)": r"\1",
    r"%|\bper cent\b": " percent ",
    "@": " at ",
    "&": " and ",
    "#": " number ",
    r"\+": " plus ",
}
"""Applied in order, to bring both texts to one spelling."""


def tokens(text: str, language: str = "en") -> list[str]:
    """Words, numbers in digits, and symbols, without case or punctuation."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub(r"\ba (?=hundred\b|thousand\b|million\b)", "one ", text)
    text = alpha2digit(text, language, threshold=0)
    for pattern, spelling in SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    found = re.findall(r"\d+(?:[./]\d+)*|[^\W\d_]+|\S", text)
    return [each for each in found if not unicodedata.category(each[0]).startswith("P")]


def says_the_same(written: str, transcript: str) -> bool:
    return written == transcript or any(
        _are_alike(tokens(written, language), tokens(transcript, language))
        for language in NUMBER_LANGUAGES
    )


def _are_alike(written: list[str], spoken: list[str]) -> bool:
    """A number may be spoken in groups of digits, but two numbers never as one."""
    return "".join(written) == "".join(spoken) and _breaks(written) <= _breaks(spoken)


def _breaks(words: list[str]) -> set[int]:
    places = zip(accumulate(map(len, words)), pairwise(words), strict=False)
    return {at for at, (left, right) in places if left[-1].isdigit() and right[0].isdigit()}
