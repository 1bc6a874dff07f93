"""English abbreviations and Roman numerals."""

from roman_numerals import InvalidRomanNumeralError, RomanNumeral

from .codes import NAME_OF_CODE, NUMBERED_THING
from .dates import ordinal
from .rules import Match, Rule, any_of, followed_by, preceded_by


def _table(pairs: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in pairs.split(", "))


BEFORE_NAME = _table("Dr=Doctor, Mr=Mister, Mrs=Missus, Ms=Miz, Prof=Professor, St=Saint, Mt=Mount")
AFTER_NAME = _table(
    "St=Street, Dr=Drive, Ave=Avenue, Rd=Road, Ln=Lane, Blvd=Boulevard, Ct=Court, Pkwy=Parkway, "
    "Jr=Junior, Sr=Senior"
)
BEFORE_NUMBER = _table(
    "apt=apartment, ste=suite, ext=extension, hwy=highway, ref=reference, acct=account, "
    "vol=volume, pp=pages, tel=telephone"
)
ANYWHERE = _table(
    "approx=approximately, vs=versus, dept=department, appt=appointment, incl=including, "
    "excl=excluding, i.e=that is, e.g=for example, and/or=and or, w/o=without, w/=with, "
    "n/a=not applicable, qty=quantity"
)
NUMBERED = (
    "war|chapter|part|volume|book|act|scene|section|article|title|type|phase|stage|class|grade"
    "|level|tier|schedule|appendix|episode|super bowl"
)
MONARCH = (
    r"\b(?:(?:King|Queen|Pope|Emperor|Empress|Tsar|Prince)(?: [A-Z]\w+){1,2}"
    "|Henry|Edward|George|Charles|Elizabeth|Richard|William|James|Louis|Philip|Napoleon|Paul) "
)


def _is_street(found: Match) -> bool:
    """Dr and St are titles too."""
    if found[1] == "Dr":
        return preceded_by(r"(?:\d|\bon) (?:[A-Z]\w*\.? ){1,3}", found)
    return preceded_by(r"[a-z\d] (?:[A-Z]\w*\.? ){1,3}|\d[a-z]{2} ", found)


def _before_name(found: Match) -> str:
    return found[0] if found[1] in AFTER_NAME and _is_street(found) else BEFORE_NAME[found[1]]


def _after_name(found: Match) -> str:
    return "Doctor" if found[1] == "Dr" and not _is_street(found) else AFTER_NAME[found[1]]


def _roman(found: Match) -> str:
    """I, V, X, IV and XL are also a word, letters, a drip and a size."""
    numeral = found[0]
    try:
        number = int(RomanNumeral.from_string(numeral))
    except InvalidRomanNumeralError:
        return numeral
    ends = followed_by(r"$|[.,;:!?)]|['’]s| (?:and|or|of|in|is)\b", found)
    if preceded_by(rf"\b(?=[A-Z])(?i:{NUMBERED}) ", found):
        return str(number)
    if preceded_by(rf"\b(?:{NUMBERED}) ", found) and (numeral != "I" or ends):
        return str(number)
    if preceded_by(MONARCH, found) and (
        numeral != "I" or ends or preceded_by(r"(?:King|Queen) \w+ ", found)
    ):
        return f"the {ordinal(number)}"
    if numeral == "IV" and not (ends and preceded_by(r"\b[A-Z]\w+ ", found)):
        return "I V"
    return numeral if len(numeral) == 1 or "L" in numeral or set(numeral) == {"X"} else str(number)


INNER_DOT = r"(?:\.(?=,| [a-z\d$€£#]))?"
ABBREVIATION_RULES: list[Rule] = [
    (rf"\b({any_of(BEFORE_NAME)})\.?(?= [A-Z])", _before_name),
    (rf"(?<=[\w,] )({any_of(AFTER_NAME)})\b{INNER_DOT}", _after_name),
    (
        rf"(?ai)\b({any_of(BEFORE_NUMBER)})(?:\. ?| )(?=\W{{0,2}}\d)",
        lambda found: f"{BEFORE_NUMBER[found[1].lower()]} ",
    ),
    (
        rf"(?ai)(?<![\w/])({any_of(ANYWHERE)})(?![\w/])(?:(?<![/a])\.(?=,| \S))?",
        lambda found: ANYWHERE[found[1].lower()],
    ),
    # Elsewhere "no." may well be an answer.
    (rf"(?i)\b({NAME_OF_CODE}|{NUMBERED_THING}|phone) no\.(?=:? ?[A-Z]*\d)", r"\1 number "),
    (r"(?<=[a-z] )No\.(?= ?\d)", "number "),
]
WORD_RULES: list[Rule] = [(r"(?<![\w-])[IVXL]+(?![\w-]|\.\w|['’](?!s))", _roman)]
