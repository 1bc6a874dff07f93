"""What the rules of every kind of notation share."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from babel import Locale, localedata
from babel.core import get_global, parse_locale

Match = re.Match[str]
Replacement = str | Callable[[Match], str]
Rule = tuple[str, Replacement]

MINUS = "\N{MINUS SIGN}"
DASH = "[-\N{EN DASH}]"
TICK, CROSS = "✅", "❌"
SIGN = "[$€£₹¥]"
AMOUNT = r"\d+(?:[.,]\d+)*"
KEPT = "\N{WORD JOINER}"
"""Marks a symbol that stands for a word, so that it is not taken for decoration."""
NUMBER_START = r"(?<![\w.])(?<!\d[,:/])"
NUMBER_END = r"(?!\w|[.,:/]\d)"
CONTEXT_CHARACTERS = 80

NAMED_SYMBOLS = f".-_/*#{MINUS}\N{EN DASH}{TICK}{CROSS}"
SYMBOL_NAMES = {
    "en": "dot,dash,underscore,slash,star,hash,minus,to,yes,no",
    "de": "Punkt,Bindestrich,Unterstrich,Schrägstrich,Stern,Raute,minus,bis,ja,nein",
    "es": "punto,guion,guion bajo,barra,asterisco,almohadilla,menos,a,sí,no",
    "fr": "point,tiret,tiret bas,barre oblique,étoile,dièse,moins,à,oui,non",
    "it": "punto,trattino,trattino basso,barra,asterisco,cancelletto,meno,a,sì,no",
    "nl": "punt,streepje,liggend streepje,schuine streep,sterretje,hekje,min,tot,ja,nee",
    "pl": "kropka,myślnik,podkreślnik,ukośnik,gwiazdka,krzyżyk,minus,do,tak,nie",
    "pt": "ponto,hífen,sublinhado,barra,asterisco,cardinal,menos,a,sim,não",
    "ru": "точка,дефис,подчёркивание,слэш,звёздочка,решётка,минус,до,да,нет",
    "sv": "punkt,bindestreck,understreck,snedstreck,stjärna,fyrkant,minus,till,ja,nej",
}
"""espeak passes over most of these in silence, and Babel's part of CLDR does not name them."""


@dataclass(frozen=True)
class Language:
    locale: Locale
    region: str | None
    """Where most of its speakers live, for phone numbers without a country code."""
    names: Mapping[str, str]

    @property
    def is_english(self) -> bool:
        return self.locale.language == "en"

    def name(self, symbol: str) -> str:
        """A symbol without a name is left to the voice."""
        return self.names.get(symbol, symbol)


def find_language(code: str) -> Language | None:
    if not (code and localedata.exists(code)):
        return None
    region = parse_locale(get_global("likely_subtags").get(code, code))[1]
    names = SYMBOL_NAMES[code].split(",") if code in SYMBOL_NAMES else []
    return Language(Locale.parse(code), region, dict(zip(NAMED_SYMBOLS, names, strict=False)))


def any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True)))})"


_compile = cache(re.compile)


def preceded_by(pattern: str, found: Match) -> bool:
    start = max(0, found.start() - CONTEXT_CHARACTERS)
    return bool(_compile(rf"(?:{pattern})\Z").search(found.string, start, found.start()))


def followed_by(pattern: str, found: Match) -> bool:
    return bool(_compile(pattern).match(found.string, found.end()))


def is_attributive(found: Match) -> bool:
    """As in "a $20 fee" and "a 5 kg bag", where English has the singular."""
    return preceded_by(r"\b[Aa]n? ", found) and followed_by(r" [a-z]", found)
