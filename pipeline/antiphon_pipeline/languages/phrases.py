"""Cutting a model's text, as it streams, into phrases that can be spoken one by one."""

import re

from .speakable.codes import UNFINISHED_LABEL
from .speakable.dates import SHORT_DAY, SHORT_MONTH

FIRST_PHRASE_WORDS = 7
"""The caller is waiting for the first phrase, so any clause or this many words will do."""
CLAUSE_CHARACTERS = 50
LONGEST_PHRASE_CHARACTERS = 160
LONGEST_MARKUP_CHARACTERS = 2000
LOOK_BACK_CHARACTERS = 80
"""Enough for an abbreviation, a list's indented number, or the words that announce a code."""

ABBREVIATIONS = (
    r"mr|mrs|ms|dr|prof|st|mt|sr|jr|vs|approx|dept|ave|inc|ltd|fig|rs|e\.g|i\.e|u\.s|[a-z]"
)
NOT_AN_ENDING = re.compile(rf"(?:(?<![\w.'’@/])(?:{ABBREVIATIONS})|^\s*\d{{1,2}})\.$", re.I | re.M)
PERHAPS_AN_ENDING = re.compile(
    rf"(?:\b(?:{SHORT_DAY}|{SHORT_MONTH}|(?i:apt|ste|ext|ref|acct|vol|pp|tel|incl|excl|rd|blvd|etc))"
    r"|[ap]\.m|[AP]\.M|\w [Nn]o|[\d¼-¾] ?(?:[a-z]{1,3}|tbsp|mins|(?:sq|fl)\.? ?[a-z]{2}))\.$"
)
"""These end a sentence only if a capital follows."""
CLOSERS = r"""["'”’)\]*_]*"""
SENTENCE_END = re.compile(rf"[.!?…]+{CLOSERS}\s|[。！？]+|\n")
CLAUSE_END = re.compile(
    rf"(?<!\d)(?:[,;]{CLOSERS}\s(?![*#]\s)|—)|[,;:]{CLOSERS}\s(?=[^\d\s*#✅❌✓✔✗✘])|[，；、]"
)
PLAIN_WORD_THEN = r"(?:^|\s)[^\W\d_]+(?:['’][^\W\d_]+)?"
CERTAIN_CLAUSE_END = re.compile(rf"{PLAIN_WORD_THEN}[,;!?]$")
LIKELY_SENTENCE_END = re.compile(rf"{PLAIN_WORD_THEN}[.!?:]{CLOSERS}$")
SPACE_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])\s(?=\D)")
SPACED_DASH = re.compile(r"(?<=[^\W\d_])\s[-–]\s(?=\D)")
NOTATION_BEFORE = re.compile(rf"(?:\d\S* ?\w{{0,4}}|\b(?:{SHORT_DAY}|{SHORT_MONTH}|per))[\s–-]+$")
NOTATION_AFTER = re.compile(r"(?!I[ '’])[A-Z]|[\W\d_]|I$")
"""Where either side of a space may belong to a notation, as in 5 sq ft, Henry VIII or press *."""
NO_CODE = re.compile(r"[\s*]*(?:-|\d\d?[.)]|[^\W\d_]*[a-z])")
MARKUP = re.compile(
    r"```.*?(?:```|\Z)|\[[^\]\n]*(?:\](?:\([^)\n]*\)?)?|\Z)|\|[^\n]*|~~[^~\n]*(?:~~|~?\Z)", re.S
)


class PhraseSplitter:
    """The phrases, joined, are exactly the text that was fed."""

    def __init__(self) -> None:
        self._pending = ""
        self._is_first = True

    def feed(self, text: str) -> list[str]:
        self._pending += text
        phrases = []
        while cut := self._next_cut():
            phrases.append(self._take(cut))
        return phrases

    def flush(self) -> list[str]:
        return [self._take(len(self._pending))] if self._pending else []

    def flush_sentence(self) -> list[str]:
        """For when the model stalls after a full stop, before the space that would confirm it."""
        text = self._pending
        if not LIKELY_SENTENCE_END.search(text) or NOT_AN_ENDING.search(text):
            return []
        return [] if _may_precede_code(text, len(text)) else self.flush()

    def _take(self, cut: int) -> str:
        phrase, self._pending = self._pending[:cut], self._pending[cut:]
        self._is_first = self._is_first and not _has_words(phrase)
        return phrase

    def _next_cut(self) -> int | None:
        text = self._pending[:LONGEST_MARKUP_CHARACTERS]
        cuts = [end.end() for end in SENTENCE_END.finditer(text) if _is_ending(end)]
        shortest_clause = 0 if self._is_first else CLAUSE_CHARACTERS
        cuts += [end.end() for end in CLAUSE_END.finditer(text, shortest_clause)]
        spaces = [space.end() for space in SPACE_BETWEEN_WORDS.finditer(text)]
        gaps = [dash.end() for dash in SPACED_DASH.finditer(text, shortest_clause)]
        gaps += [cut for cut in spaces if cut > LONGEST_PHRASE_CHARACTERS]
        if self._is_first:
            gaps += spaces[FIRST_PHRASE_WORDS - 1 :]
            cuts += [len(text)] if CERTAIN_CLAUSE_END.search(text) else []
        markup = [(found.start(), found.end()) for found in MARKUP.finditer(text)]
        first_word = next((at for at, each in enumerate(text) if each.isalnum()), len(text))
        for cut in sorted(cuts + gaps):
            if cut <= first_word or any(start < cut <= end for start, end in markup):
                continue
            if (cut in cuts or _parts_plain_words(text, cut)) and not _may_precede_code(text, cut):
                return cut
        return len(text) if len(text) == LONGEST_MARKUP_CHARACTERS else None


def _is_ending(end: re.Match[str]) -> bool:
    text, at = end.string, end.start()
    if text[at] != ".":
        return True
    start = max(text.rfind("\n", 0, at + 1) + 1, at - LOOK_BACK_CHARACTERS)
    if NOT_AN_ENDING.search(text, start, at + 1):
        return False
    if end[0].endswith(" ") and PERHAPS_AN_ENDING.search(text, start, at + 1):
        return text[end.end() : end.end() + 1].isupper()
    return True


def _parts_plain_words(text: str, cut: int) -> bool:
    if cut > 2 * LONGEST_PHRASE_CHARACTERS:  # all in capitals, say
        return True
    start = max(0, cut - LOOK_BACK_CHARACTERS)
    return not (NOTATION_BEFORE.search(text, start, cut) or NOTATION_AFTER.match(text, cut))


def _may_precede_code(text: str, cut: int) -> bool:
    """Only the words before 4821 tell that it is a PIN, so they stay in its phrase."""
    if not UNFINISHED_LABEL.search(text, max(0, cut - LOOK_BACK_CHARACTERS), cut):
        return False
    if text[:cut].rstrip(" *\n").endswith((":", ",")):
        return not NO_CODE.match(text, cut)
    return text[cut - 1] != "\n"


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
