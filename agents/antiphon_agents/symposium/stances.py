"""The conclusion of a write-up, and whether several are the same."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal

CONCLUSION = re.compile(r"\banswer(?:[*_ ]*:| is\b:?)[*_\s]*(.+)", re.IGNORECASE)
SENTENCE_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?![a-z])|(?<=[。！？])|(?:(?<!\s)\s+)?\n\s*"
)
NUMBER = re.compile(r"(?:(?<![\w)])-)?\d+(?:,\d{3})*(?:\.\d+)?")
DEFINITE = re.compile(r"(yes|no|-?[\d.]+)(?: \w+)?")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_BREAK.split(text.strip()) if sentence]


def conclusion(writeup: str) -> str:
    """What it gives as its answer, or else its last sentence."""
    stated = CONCLUSION.findall(writeup) or sentences(writeup) or [""]
    return str(stated[-1]).strip("*_ ")


def stance(writeup: str) -> str:
    """The conclusion without its spelling. Other words for one thing count as another stance."""
    text = NUMBER.sub(lambda found: plain_number(found[0]), conclusion(writeup).casefold())
    if verdict := re.match(r"(yes|no)\s*(?:[,.;:!]|$)", text):
        return verdict[1]
    return " ".join(re.findall(r"-?\d+\.\d+|-\d+|\w+|[+#%<>=/]", text))


def plain_number(text: str) -> str:
    whole, _, fraction = f"{Decimal(text.replace(',', '')):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0')}".rstrip(".")


def are_unanimous(writeups: Collection[str]) -> bool:
    stances = set(map(stance, writeups))
    return len(stances) == 1 and all(stances)


def plainly_differ(writeups: Collection[str]) -> bool:
    """Yes against no, or one number against another."""
    return len({found[1] for text in writeups if (found := DEFINITE.fullmatch(stance(text)))}) > 1


def differs(writeup: str, writeups: Collection[str]) -> bool:
    """From a conclusion that most share, or else plainly from another."""
    [(leading, count)] = Counter(map(stance, writeups)).most_common(1)
    return stance(writeup) != leading if count > len(writeups) / 2 else plainly_differ(writeups)


def most_shared(writeups: Collection[str]) -> str:
    counts = Counter(map(stance, writeups))
    return max(writeups, key=lambda text: counts[stance(text)])
