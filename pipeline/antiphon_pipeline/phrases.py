"""Cutting a model's text, as it streams, into phrases that can be spoken one by one."""

import re

FIRST_PHRASE_WORDS = 7
"""The caller is waiting for the first phrase, so any clause or this many words will do."""
CLAUSE_CHARACTERS = 50
LONGEST_PHRASE_CHARACTERS = 160
LONGEST_MARKUP_CHARACTERS = 2000
LOOK_BACK_CHARACTERS = 16
"""Enough for an abbreviation, or a list's indented number."""

ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|sr|jr|vs|approx|dept|ave|inc|ltd|fig"
    "|jan|feb|apr|aug|sept|oct|nov|dec|e\\.g|i\\.e|u\\.s|[a-z]"
)
NOT_AN_ENDING = re.compile(rf"(?:(?<![\w.'’@/])(?:{ABBREVIATIONS})|^\s*\d{{1,2}})\.$", re.I | re.M)
CLOSERS = r"""["'”’)\]*_]*"""
SENTENCE_END = re.compile(rf"[.!?…]+{CLOSERS}\s|[。！？]+|\n")
CLAUSE_END = re.compile(rf"[,;:]{CLOSERS}\s|\s[-–]\s|[—，；、]")
PLAIN_WORD_THEN = r"(?:^|\s)[^\W\d_]+(?:['’][^\W\d_]+)?"
CERTAIN_CLAUSE_END = re.compile(rf"{PLAIN_WORD_THEN}[,;!?]$")
LIKELY_SENTENCE_END = re.compile(rf"{PLAIN_WORD_THEN}[.!?:]{CLOSERS}$")
SPACE_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])\s(?=\D)")
MARKUP = re.compile(r"```.*?(?:```|\Z)|\[[^\]\n]*(?:\](?:\([^)\n]*\)?)?|\Z)", re.S)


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
        ends = LIKELY_SENTENCE_END.search(text) and not NOT_AN_ENDING.search(text)
        return self.flush() if ends else []

    def _take(self, cut: int) -> str:
        phrase, self._pending = self._pending[:cut], self._pending[cut:]
        self._is_first = self._is_first and not _has_words(phrase)
        return phrase

    def _next_cut(self) -> int | None:
        text = self._pending[:LONGEST_MARKUP_CHARACTERS]
        cuts = [end.end() for end in SENTENCE_END.finditer(text) if _is_ending(text, end.start())]
        shortest_clause = 0 if self._is_first else CLAUSE_CHARACTERS
        cuts += [end.end() for end in CLAUSE_END.finditer(text, shortest_clause)]
        spaces = [space.end() for space in SPACE_BETWEEN_WORDS.finditer(text)]
        cuts += [cut for cut in spaces if cut > LONGEST_PHRASE_CHARACTERS]
        if self._is_first:
            cuts += spaces[FIRST_PHRASE_WORDS - 1 :]
            cuts += [len(text)] if CERTAIN_CLAUSE_END.search(text) else []
        markup = [(found.start(), found.end()) for found in MARKUP.finditer(text)]
        first_word = next((at for at, each in enumerate(text) if each.isalnum()), len(text))
        for cut in sorted(cuts):
            if cut > first_word and not any(start < cut <= end for start, end in markup):
                return cut
        return len(text) if len(text) == LONGEST_MARKUP_CHARACTERS else None


def _is_ending(text: str, at: int) -> bool:
    start = max(text.rfind("\n", 0, at + 1) + 1, at - LOOK_BACK_CHARACTERS)
    return text[at] != "." or not NOT_AN_ENDING.search(text, start, at + 1)


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
