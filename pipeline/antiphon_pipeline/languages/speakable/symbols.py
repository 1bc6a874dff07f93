"""Keypad symbols, ticks and crosses, and signs that stand for a word."""

from .codes import NUMBERED_THING
from .rules import CROSS, KEPT, TICK, Language, Match, Rule

ENGLISH_RULES: list[Rule] = [
    (rf"(?<=\b[A-G]){KEPT}#(?!\w)", " sharp"),
    (rf"(?i)\b({NUMBERED_THING}|item|number|no){KEPT}#(?=\d)", rf"\1 {KEPT}#"),
    (rf"(?<=\w){KEPT}#(?=\w)", " hash "),
    (rf"(?i)(?:(?<=number) )?{KEPT}#(?=\d| of\b)", " number "),
    (rf"(?i)\b({NUMBERED_THING}|phone)(?<!dial)(?<!enter) {KEPT}#(?=:| is\b| \d)", r"\1 number"),
    (rf"{KEPT}<=|≤", " at most "),
    (rf"{KEPT}>=|≥", " at least "),
    (rf"{KEPT}<", " less than "),
    (rf"{KEPT}>", " more than "),
    (rf"(?<=\d){KEPT}~", " to "),
    (rf"{KEPT}~|≈", " about "),
    (r"(?<=\w) ?(?:→|->|➡) ?(?=[\w$€£])", " to "),
    (r"(?<=\w) > (?=[A-Z])", ", "),
    (r" < ", " less than "),
    (r" > ", " more than "),
    (r"\+/-", "±"),
    (r"!=|≠", " is not "),
    (rf"{KEPT}[-–—]", "none"),
    (rf"(?<=\d) ?{KEPT}?⭐+", " stars "),
    (rf"{KEPT}⭐|⭐☆+", " 1 star "),
    (r"(?<!⭐)(⭐{2,5})(?!⭐)", lambda found: f" {len(found[1])} stars "),
]


def rules(language: Language) -> list[Rule]:
    def name(symbol: str) -> str:
        return f" {language.names.get(symbol, KEPT + symbol)} "

    def keys(found: Match) -> str:
        return "".join(
            f" {key} " if key.isdigit() else name(key) for key in found[0] if key != KEPT
        )

    return [
        (rf"{KEPT}\*(?:\d|{KEPT}[*#])*|(?<!\w)(?:{KEPT}#)?\d+{KEPT}#", keys),
        *(ENGLISH_RULES if language.is_english else []),
        (rf"{KEPT}(#(?!\d)|(?<=\w{KEPT})#|[_{TICK}{CROSS}])", lambda found: name(found[1])),
    ]
