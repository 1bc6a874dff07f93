"""Ranges, signs, fractions, dimensions and years."""

import unicodedata

from .codes import COUNTED, TAKES_A_QUANTITY
from .dates import DAY, HALF, MONTH, ordinal, two_digits
from .rules import (
    DASH,
    MINUS,
    NUMBER_END,
    NUMBER_START,
    SIGN,
    Language,
    Match,
    Rule,
    followed_by,
    preceded_by,
)

NUMBER = r"\d+(?:[.,:/]\d+)*"
RANGE = (
    rf"(?<![\w.,:/])(?P<first>{SIGN}?{NUMBER})"
    rf"(?P<unit> ?(?:[ap]\.m\.|[%°€½]|°?[A-Za-z]{{1,4}}))?(?P<dash> ?[-–—] ?| {MINUS}(?<=[mM.] .))"
    rf"(?=(?P<second>{MINUS}?{SIGN}?{NUMBER}|(?i:noon|midnight|close|present)\b|{MONTH}|{DAY}))"
)
HEADING = r"(?i:\b(?:step|option|plan|tier|day|week|item|room|level|number|phase|part) )"
FRACTIONS = {2: "half", 3: "third", 4: "quarter", 8: "eighth", 16: "sixteenth"}
LENGTH = r"(?: ?(?:[\"″'′]|[cm]?m|ft|in|feet|inches|px))?"


def _range(found: Match) -> str:
    """A dash between spaces may also subtract, or only part a heading from its text."""
    first, unit = found["first"], found["unit"] or ""
    if followed_by(r"[\d.,]+(?: [-+×] [\d.,]+)* ?(?:=|equals)", found):
        return f"{first}{unit} minus "
    if first == found["second"] == "50":
        return f"{first} "
    is_apart = " " in found["dash"] and (preceded_by(HEADING, found) or _ends_differ(found))
    return f"{first}{unit}{', ' if is_apart else ' to '}"


def _ends_differ(found: Match) -> bool:
    """As in "2 kg - $5" and "May 5th - 3 pm"."""
    unit = (found["unit"] or "").strip()
    if followed_by(f"{MINUS}?{SIGN}", found):
        return found["first"][0].isdigit()
    if not found["first"][0].isdigit() or ":" in found["first"]:
        return followed_by(rf"[\d.,]+(?:{COUNTED})", found)
    ends_in_time = followed_by(rf"\d+(?::| ?{HALF})", found)
    if unit in ("st", "nd", "rd", "th") or preceded_by(rf"{MONTH} (?:\w+, )?", found):
        return ends_in_time
    if not unit or ends_in_time or not found["second"][-1].isdigit():
        return False
    return not found.string[found.end("second") :].lstrip().startswith(unit)


def _fraction(whole: str | None, above: int, below: int) -> str:
    name = FRACTIONS.get(below, ordinal(below))
    said = f"{above} {name}s" if above > 1 else f"{'a' if whole and below != 8 else 'one'} {name}"
    return f"{whole} and {said}" if whole else said


def _slash(found: Match) -> str:
    whole, above, below = found["whole"], found["above"], found["below"]
    is_part = above.isdigit() and 0 < int(above) < int(below) and not above.startswith("0")
    if is_part and (int(below) in FRACTIONS or (int(below) < 20 and followed_by(r" of\b", found))):
        return _fraction(whole, int(above), int(below))
    if followed_by(" ?=", found):
        word = "divided by"
    elif preceded_by(r"(?i:\bexp\w*\b\D{0,20})", found) and 0 < float(above) <= 12:
        word = ""
    elif below in ("5", "10", "20", "100") and float(above) <= int(below):
        word = "out of"
    else:
        word = "over" if float(above) > int(below) >= 40 else ""
    return f"{whole or ''} {above} {word} {below}"


def _vulgar_fraction(found: Match) -> str:
    above, below = unicodedata.normalize("NFKC", found[2]).split("\N{FRACTION SLASH}")
    return _fraction(found[1], int(above), int(below))


def _times(found: Match) -> str:
    is_product = followed_by(r"[\d.,]+ ?(?:=|equals|is \d)", found) or (
        found[0].endswith(" × ") and not followed_by(rf"[\d.,]+(?: ×|(?! ?\W|$){LENGTH}\b)", found)
    )
    unit = "″" if found[1].strip() == "in" else found[1]
    return f"{unit} {'times' if is_product else 'by'} "


def _lakhs(found: Match) -> str:
    """Whoever groups digits in the Indian way counts in lakhs and crores."""
    crores, rest = divmod(int(found[0].replace(",", "")), 10_000_000)
    lakhs, rest = divmod(rest, 100_000)
    parts = [(crores, "{} crore"), (lakhs, "{} lakh"), (rest, "{:,}")]
    return " ".join(form.format(count) for count, form in parts if count) or "0"


def _year(found: Match) -> str:
    if preceded_by(TAKES_A_QUANTITY, found):
        return found[0]
    if followed_by(COUNTED, found) and not preceded_by(r"\b(?:[Ii]n|[Tt]he|our|your) |, ", found):
        return found[0]
    century, year = found[1], found[2]
    return f"{century} {'hundred' if year == '00' else two_digits(year)}"


def _decade(found: Match) -> str:
    tens = "tens twenties thirties forties fifties sixties seventies eighties nineties".split()
    if found[2] == "0":
        return "two thousands" if found[1] == "20" else f"{found[1]} hundreds"
    return f"{found[1] or ''} {tens[int(found[2]) - 1]}"


def local_rules(language: Language) -> list[Rule]:
    if not language.names:
        return []
    return [
        (
            r"(?<![\w.,:-])((?!0\d\d)\d{1,4}(?:[.,:]\d+)?h?)(?:-| ?– ?)(?=\d+(?![\d-]))",
            rf"\1 {language.name('–')} ",
        ),
        (MINUS, f" {language.name(MINUS)} "),
    ]


RANGE_RULES: list[Rule] = [
    (rf"{NUMBER_START}(\d+)-(?=[1-7]/[2-8]\b)", r"\1 "),
    (RANGE, _range),
    *((rf"\b({name}) ?[-–—] ?(?={name})", r"\1 to ") for name in (DAY, MONTH)),
    (rf"(?<=[a-z]) ?{DASH} ?(?=the \d+[a-z]{{2}} of)", " to "),
    (rf"\b((?i:noon|midnight)) ?{DASH} ?(?=\d|(?i:noon|midnight))", r"\1 to "),
    (r"\b([A-Z]|Q\d)\N{EN DASH}(?=(?:[A-Z]|Q\d)\b)|\b(?:(A)-(?=Z\b)|(Q\d)-(?=Q))", r"\1\2\3 to "),
    (rf" {DASH} ", ", "),
]
NOTATION_RULES: list[Rule] = [
    (
        rf"{NUMBER_START}(?<!\d )[1-9]\d{{0,2}}(?: \d{{3}})+\b(?:(?<=000)|(?= ?{SIGN}))",
        lambda found: found[0].replace(" ", ","),
    ),
    (rf"(?<=\d)({LENGTH})(?: [xX×] |[xX×])(?=\d)", _times),
    (r"(?<=\d)[x×](?!\w)", " times"),
    (r"(?<=\d)['′] ?(\d\d?)(?:[\"″”]|'')?(?!\w)", r" foot \1"),
    (r"(?<!\d)(\"[^\"]*\")|(?<=\d)[\"″]", lambda found: found[1] or "″"),
    (r"(?<=\d)['′]( by \d+)['′]", r"\1 ft"),
    (rf"(?:{NUMBER_START}(\d+) ?)?([¼-¾⅐-⅞])", _vulgar_fraction),
    (
        rf"{NUMBER_START}(?<!{SIGN})(?:(?P<whole>\d+) )?(?P<above>\d{{1,3}}(?:\.\d)?)"
        rf"/(?P<below>\d{{1,4}}){NUMBER_END}",
        _slash,
    ),
    (rf"{NUMBER_START}(\d+):(?=\d+{NUMBER_END})", r"\1 to "),
    (r"(?<![\w.])v?\d+(?:\.\d+){2,}", lambda found: found[0].replace(".", " point ")),
    (r"(?<![\w.)])\.(?=\d)", "0."),
    (r"(?<=\w)\^(?=\d)", " to the power of "),
    (rf" ?{MINUS}", " minus "),
]
LAST_RULES: list[Rule] = [
    (rf"{NUMBER_START}\d\d?(?:,\d\d){{1,4}},\d{{3}}\b", _lakhs),
    (r"(?:\b(1\d|20)|['’]|(?<=the )|(?<=your )|(?<=their ))((?<=\d)0|[1-9])0'?s\b", _decade),
    (rf"{NUMBER_START}(1[5-9]|20(?!0))(\d\d){NUMBER_END}", _year),
]
