"""E-mail addresses, links and file names, said so that they can be written down."""

import re

from .codes import spell
from .rules import KEPT, Language, Match, Rule

LONGEST_PATH = 60
"""Nobody writes down a longer one."""
ENGLISH_NAMES = {"@": "at", "+": "plus", "?": "question mark", "=": "equals", ":": "colon"}
SAID_AS_WORDS = ("co", "me")
EMAIL = r"(?<![\w.+'-])[^\W_][\w.+'-]*@[\w-]+(?:\.[\w-]+)+"
HOST = (
    r"(?:https?://(?:www\.)?|www\.)(?P<prefixed>[\w-]+(?:\.[\w-]+)*)"
    r"|(?P<bare>(?:[^\W_][\w-]*\.)+(?:com|org|net)|(?=[\w-]*[A-Za-z])\w[\w-]+(?:\.[\w-]+)*\.[a-z]{2,6})"
)
LINK = rf"(?<![\w.-])(?:{HOST})\b(?P<path>(?::\d+)?(?:[/?][^\s<>()]*\w)?)/?"
IP_ADDRESS = r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"


def rules(language: Language) -> list[Rule]:
    names = {**language.names, **(ENGLISH_NAMES if language.is_english else {})}

    def part(found: Match) -> str:
        text = found[0]
        is_country = found["ending"] and text.lower() not in SAID_AS_WORDS
        if text.isdigit() or (text.isalpha() and (len(text) == 1 or is_country)):
            return f" {spell(text)} "
        return f" {names.get(text, text)} "

    def dictate(address: str) -> str:
        parts = r"(?P<ending>(?<=\.)[a-z]{2}(?=$|/|\.[a-z]{2}$))|\d+|[^\W\d_]+(?:'[a-z]+)?|."
        return re.sub(parts, part, address.replace(KEPT, "")).strip() if names else address

    def link(found: Match) -> str:
        host = found["prefixed"] or found["bare"]
        if len(found["path"]) <= LONGEST_PATH:
            return dictate(host + found["path"])
        return f"a page on {dictate(host)}" if language.is_english else dictate(host)

    def ip_address(found: Match) -> str:
        return dictate(found[0]) if language.is_english else found[0]  # else perhaps billions

    return [(EMAIL, lambda found: dictate(found[0])), (LINK, link), (IP_ADDRESS, ip_address)]
