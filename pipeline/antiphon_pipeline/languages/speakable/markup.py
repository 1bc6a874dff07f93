"""Markdown, HTML and emoji: what only decorates goes, and what has a meaning stays."""

import html
import re
import unicodedata

from antiphon_agents.messages import has_letters

from .rules import CONTEXT_CHARACTERS, CROSS, KEPT, MINUS, SIGN, TICK, Match, Rule, preceded_by

VARIANTS = str.maketrans(
    dict.fromkeys("✓✔☑🗸", TICK)
    | dict.fromkeys("✗✘✖❎🚫⛔☒", CROSS)
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\t", " ")
    | dict.fromkeys("\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{FIGURE DASH}", "-")
    | dict.fromkeys(f"{KEPT}\r\ufe0f\u20e3", "")
    | {"℃": "°C", "℉": "°F", "№": "#", "\N{MICRO SIGN}": "μ", "★": "⭐", "\N{FRACTION SLASH}": "/"}
)
NEGATION = re.compile(
    r"(?i)^\W*(?:no|not|never|none)\b(?!-)|\b(?:can|(?:is|are|was|were|do|does|did|could|will) )not"
    r"\b|n['’]t\b|\b(?:un\w+able|failed|cancell?ed|not \w+|no|none)\W*$"
)
"""Of a whole clause, unlike that in "refunds with no receipt"."""


def plain_text(text: str) -> str:
    text = html.unescape(re.sub(r"&#\d{9,};?", " ", text))  # it fails on a huge number
    text = text.translate(VARIANTS)
    for pattern, replacement in RULES:
        text = pattern.sub(replacement, text)
    return text


def without_decoration(text: str) -> str:
    text = re.sub(
        rf"{KEPT}(\S)|(?<=[^\W_])(_)(?=[^\W_])|([\W_])",
        lambda found: found[1] or found[2] or (" " if _is_decoration(found[3]) else found[3]),
        text,
    )
    text = re.sub(r" (?=[.,!?;:](?: |$))", "", " ".join(text.split()))
    text = re.sub(r"^[,:] |(?<=[,;:!?]),|,(?=[.!?;:](?: |$))", "", text)
    return text if has_letters(text) else ""


def _is_decoration(character: str) -> bool:
    is_symbol = unicodedata.category(character) in ("So", "Sk", "Cc", "Cf", "Cs", "Co", "Cn", "Me")
    return (is_symbol and character != "°") or character in "*_#|~<>[]•→"


def _is_sign(character: str) -> bool:
    return unicodedata.category(character) in ("So", "Pd")


def _row(found: Match) -> str:
    cells = [cell.strip() for cell in found[0].split("|")]
    cells = [KEPT + cell if len(cell) == 1 and _is_sign(cell) else cell for cell in cells]
    row = ", ".join(filter(None, cells))
    return row if row.endswith((".", "!", "?")) else f"{row}."


def _mark(found: Match) -> str:
    """A tick mostly decorates. A cross negates, unless the words beside it do so already."""
    start = max(0, found.start() - CONTEXT_CHARACTERS)
    rest = found.string[found.end() : found.end() + CONTEXT_CHARACTERS]
    before = re.split(r"[\n,.!?]", found.string[start : found.start()])[-1]
    after = re.split(r"[\n,.!?]", rest)[0]
    leads, trails = (not re.search(r"\w", side) for side in (before, after))
    if leads and trails:
        return found[0]
    if found[0] == CROSS:
        is_said = not NEGATION.search(before + after)
    else:
        is_item = re.fullmatch(r".*[:-] *| *(?:\S+ +){0,2}\S+(?<!ed)(?<!set)(?<!one) *", before)
        is_said = CROSS in found.string or bool(trails and is_item)
        is_said = is_said and not re.match(r"(?i)\W*yes\b", after)
    if not is_said:
        return " "
    return f" {KEPT}{found[0]}: " if leads else f", {KEPT}{found[0]} "


def _struck(found: Match) -> str:
    """What is struck out no longer holds, so it is said only where the words say that too."""
    past = r"was|were|from|of|not|before|old \w+|(?:original|normal|usual|previous|regular)ly"
    is_past = preceded_by(rf"(?i:\b(?:{past})\W+)", found)
    return found[1] or found[2] or "" if is_past else " "


def _password(found: Match) -> str:
    """Its symbols are part of it, unless the same ones stand on both sides."""
    return found["label"] + re.sub(r"[*#_]", rf"{KEPT}\g<0>", found["word"])


PASSWORD = (
    r"(?P<label>(?i:\bpass(?:word|code|phrase)(?: is:?|:))\** +)"
    r"(?![*_]+\w+ [\w ]+[*_](?!\w))"  # several words in emphasis
    r"(?P<marks>[*_`]{0,3})(?P<word>[^\s`]{3,64}?)(?P=marks)(?=[.,!?]?(?:\s|$))"
)
HTML_TAG = (
    r"(?i)</[a-z]\w*>|<[a-z]\w*(?: ?/| [a-z-]+=[^<>]*)>"
    r"|<(?:[biup]|br|hr|em|strong|span|div|[uo]l|li|h[1-6]|su[bp]|pre|code|table|t[rdh]|speak)>"
)
"""Any other word in angle brackets is one to say, as in "reply <stop>"."""
STAR_KEY = (
    r"\\\*|`\*`|(?<!\*)\*{5}(?![*\w])"  # escaped, as code, or in bold
    r"|(?<=[\s\"'“‘(])\*(?=[\s\"'”’).,;?!/]|$)"  # by itself
    r"|(?<![*\w])\*(?=#?\d+\b(?![^*#]*\w\*(?!\d)))|(?<=\d)\*(?=\d)"  # *67, but not *5 items*
    r"|(?<=[^\W_])\*(?=[^\W_])"  # inside a word
)
_RULES: list[Rule] = [
    (r"(?s)```.*?(?:```|\Z)", " "),
    (r"!?\[([^\[\]]*)\]\([^)]*\)", r"\1"),
    (r"~~([^~\n]+)~~|<(?:s|del|strike)>([^<]*)</\w+>", _struck),
    (HTML_TAG, " "),
    (PASSWORD, _password),
    (r"(?m)^ *(?:[-=:|*_][-=:|*_ ]{2,}$|(?:[-+*>]|#{1,6}) )", " "),
    (r"\\(?=[#_$.-])", ""),
    (r"(?<=\d) \* (?=\d)|(?<=\d)\*(?=\d)(?![\d*]{0,20}#)", " \N{MULTIPLICATION SIGN} "),
    (rf"(?P<key>{KEPT}\*|{STAR_KEY})|[*`]|~~", lambda found: f"{KEPT}*" if found["key"] else ""),
    (r"(?m)^ *\|.*|^.* \| .*", _row),
    (rf"(?<!{KEPT})[{TICK}{CROSS}]", _mark),
    (rf"(?<!{KEPT})(?:(?<![#\w])#(?![#\w])|#(?=\d)|(?<=[\dA-G])#|(?<=\w)#(?=\w))", f"{KEPT}#"),
    (r"(?<!-)[<>~](?==? ?[-$€£₹]?\d)", rf"{KEPT}\g<0>"),
    (rf"(?<![\w%°\"')/-])(?<!\d )[-\N{{EN DASH}}](?=(?:[A-Z]{{0,2}}{SIGN})?\.?\d)", MINUS),
    (rf"({SIGN}) ?{MINUS}", rf"{MINUS}\1"),
]
RULES = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]
