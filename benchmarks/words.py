"""Comparing a transcript with what was said, whatever way each writes its numbers."""

import re

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {word: n for n, word in enumerate(SMALL.split())}
NUMBERS |= {word: 20 + 10 * n for n, word in enumerate(TENS.split())}
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
NUMBERS |= {word: n for n, word in enumerate(ORDINALS.split(), 1)}
NUMBERS |= {f"{word}th": NUMBERS[word] for word in SMALL.split()[13:]}
UNCOUNTED = {"um", "uh", "hmm", "mm", "dollars"}
SPELLINGS = {"ok": "okay", "alright": "all right", "mr": "mister", "mrs": "missus", "oh": "0"}


def words(text: str) -> list[str]:
    """In lower case, without fillers or punctuation, and with each digit as a word."""
    text = re.sub(r"\[.*?\]|<.*?>|(?<=\d)(?:st|nd|rd|th)\b", " ", text.lower())
    found = re.findall(r"\d|[^\W\d_]+", re.sub(r"\b([ap])m\b", r"\1 m", text))
    plain = " ".join(SPELLINGS.get(word, word) for word in found if word not in UNCOUNTED)
    plain = " ".join(str(NUMBERS.get(word, word)) for word in plain.split())
    plain = re.sub(r"\b([2-9])0 ([1-9])\b", r"\1\2", plain)
    plain = re.sub(r" hundred(?: and)? (?=\d\d\b)", " ", plain).replace(" hundred", " 00")
    return re.findall(r"\d|[^\d\s]+", plain)


def word_errors(said: str, transcript: str) -> int:
    """The fewest substitutions, insertions and deletions that lead from one to the other."""
    heard = words(transcript)
    row = list(range(len(heard) + 1))
    for count, word in enumerate(words(said), 1):
        above, row = row, [count]
        for index, other in enumerate(heard):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]
