"""From text as it is written to text as it is said. The voice reads plain numbers by itself."""

import re
from collections.abc import Mapping
from functools import cache

from . import addresses, codes, dates, english, markup, money, numbers, symbols, units
from .rules import KEPT, Language, Replacement, Rule, find_language, preceded_by


def speakable(text: str, language: str, pronunciations: Mapping[str, str] | None) -> str:
    """Empty if there is nothing to say. A voice of no known language keeps its text's notation."""
    text = markup.plain_text(text)
    if pronunciations:
        text = _pronounce(text, pronunciations)
    for pattern, replacement in _rules(language):
        text = pattern.sub(replacement, text)
    return markup.without_decoration(text)


def load(language: str) -> None:
    """Reads a language's data from disk, so that its first phrase does not on the event loop."""
    codes.load_numbering_plans()
    speakable("+1 202 555 0100, 2000-01-01 12:00, 2 kg, €2", language, None)


@cache
def _rules(code: str) -> list[tuple[re.Pattern[str], Replacement]]:
    language = find_language(code)
    rules = _in_order(language) if language else []
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


def _in_order(language: Language) -> list[Rule]:
    """The most distinctive notations go first, so that later rules do not take them apart."""
    if not language.is_english:
        return [
            *addresses.rules(language),
            *dates.local_rules(language),
            *codes.phone_rules(language),
            *codes.mixed_rules(),
            *symbols.rules(language),
            *numbers.local_rules(language),
            *money.local_rules(language),
            *units.rules(language),
            *codes.local_rules(),
        ]
    return [
        *addresses.rules(language),
        *english.ABBREVIATION_RULES,
        *dates.DATE_RULES,
        *codes.phone_rules(language),
        *codes.LABELLED_RULES,
        *codes.mixed_rules(),
        *symbols.rules(language),
        *numbers.RANGE_RULES,
        *dates.TIME_RULES,
        *numbers.NOTATION_RULES,
        *money.english_rules(language),
        *units.rules(language),
        *codes.UNLABELLED_RULES,
        *numbers.LAST_RULES,
        *english.WORD_RULES,
    ]


def _pronounce(text: str, pronunciations: Mapping[str, str]) -> str:
    spoken = {written.lower(): said for written, said in pronunciations.items() if written}
    longest_first = sorted(spoken, key=len, reverse=True)
    words = "|".join(f"{KEPT}?".join(map(re.escape, written)) for written in longest_first)

    def say(found: re.Match[str]) -> str:
        said = spoken.get(found[0].replace(KEPT, "").lower())
        return found[0] if said is None else f" {said}" if preceded_by(KEPT, found) else said

    return re.sub(rf"(?<!\w)(?:{words})(?!\w)", say, text, flags=re.IGNORECASE)
