"""Phone numbers and codes, which are said one character at a time, unlike quantities."""

import re
from functools import cache

import phonenumbers

from .rules import (
    KEPT,
    MINUS,
    NUMBER_END,
    NUMBER_START,
    Language,
    Match,
    Rule,
    followed_by,
    preceded_by,
)

NAME_OF_CODE = (
    r"(?:(?:pass|post|zip|bar)?code|pin|otp|cv[vc]|zip|id|password|ref|reference|extension|digits"
    r"|sku|iban|ssn|isbn|vin|number(?! of\b))s?"
)
NUMBERED_THING = (
    "order|account|invoice|ticket|booking|reservation|confirmation|tracking|case|claim|policy|card"
    "|flight|room|suite|apartment|unit|seat|gate|box|serial|model|error|member|call|dial|text|enter"
    r"|(?:end|start|begin)(?:s|n?ing)? (?:in|with)|ending|last four"
)
LABEL = (
    rf"(?i:\b(?:{NAME_OF_CODE}(?:,|(?: [a-z'’]+){{0,5}} (?:is|was|are|be|to|as))?"
    rf"|{NUMBERED_THING})[\s:\"“(#{KEPT}]*)"
)
"""Words after which a number is a code."""
NAME_OF_QUANTITY = "population|total|sum|balance|salary|price|cost|amount|result|count|limit"
UNFINISHED_LABEL = re.compile(
    rf"(?i)\b(?:{NAME_OF_CODE}(?:,|(?: [a-z'’]+){{0,6}})|{NUMBERED_THING}|{NAME_OF_QUANTITY}"
    r"|ends?|starts?|last)[\s:*]*\Z"
)
"""Words that decide how a number after them is said."""
COUNTED = (
    r" ?[%°€]| (?!(?:is|was|has|as|its|this|plus|does|needs|ships|arrives|departs|leaves|lands"
    r"|expires|ends|works|shows|means|includes|covers|remains|belongs|matches|gives|takes|starts"
    r"|boards|goes|appears|contains)\b)(?:[a-z]+[a-rt-z]s|people|children|feet|percent|yen|won)\b"
)
TAKES_A_QUANTITY = (
    r"(?i:(?:\b(?:I|we|you|they|can|could|will|would|should|must|please|let['’]s"
    r"|(?:like|want|need|going|able|me|us) to)|['’](?:ll|d))(?: also| just| now)?"
    r" (?:order|claim|invoice|seat) )"
)
"""Labels that are verbs here."""
ESTIMATE = (
    r"(?i:\b(?:about|around|roughly|approximately|nearly|almost|over|under|than|least|most|up to"
    rf"|(?:{NAME_OF_QUANTITY})(?: is| of| was|:)|equals"
    rf"|times|plus|minus|divided by) )|[=×+÷] ?|{TAKES_A_QUANTITY}"
)
GROUPS = r"\d+(?:-\d+| \d{2,}(?!\w))*"
IBAN = r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?\b"
PHONE_DIGITS = 7


def spell(code: str) -> str:
    """In its written groups, with long ones divided."""
    groups = [group for run in re.findall(r"[^\W_]+", code.upper()) for group in _divide(run)]
    return ", ".join(map(" ".join, groups))


def _divide(run: str) -> list[str]:
    if len(run) <= 5:
        return [run]
    if halves := re.fullmatch(r"([A-Z]+)(\d+)", run):
        return [*_divide(halves[1]), *_divide(halves[2])]
    size = 3 if len(run) % 4 else 4
    starts = range(0, len(run) - 1, size)  # so that no character is left alone
    return [run[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


@cache
def load_numbering_plans() -> None:
    phonenumbers.PhoneMetadata.load_all()


def phone_rules(language: Language) -> list[Rule]:
    def say(found: Match) -> str:
        written = found[0]
        digits = re.sub(r"\D", "", written)
        if len(digits) < PHONE_DIGITS or re.fullmatch(r"\+?\d+\.\d+", written):
            return written
        try:
            number = phonenumbers.parse(written, language.region)
        except phonenumbers.NumberParseException:
            return written
        is_whole = phonenumbers.is_possible_number_with_reason(number) == (
            phonenumbers.ValidationResult.IS_POSSIBLE
        )
        # Other languages group thousands with spaces and dots, and a bare run may be anything.
        is_grouped = language.is_english and re.search(r"\d{3}\W+\d{3}\W\d{4}$", written)
        if not ((is_whole and (is_grouped or written[0] in "+(")) or re.match(r"\(?0\d", written)):
            return written
        if written[0] != "+":
            return spell(written)
        if written[1:] == digits:
            written = phonenumbers.format_number(
                number, phonenumbers.PhoneNumberFormat.INTERNATIONAL
            )
        return f"{'plus' if language.is_english else '+'} {spell(written)}"

    rules: list[Rule] = [
        (r"\b1-8\d\d(?=-[A-Z]{2})", lambda found: spell(found[0])),
        (r"(?<=\d[-. ]\d{4}),? ?x(?=\d{2,5}\b)", ", extension "),
    ]
    candidate = r"(?:\+|\((?=\d+\)))?\d(?:\d|[.-]\d|\) ?\d| ?\(\d(?=\d*\))| \d(?=\d| \d\d))*"
    return [
        (IBAN, _spelled),
        *(rules if language.is_english else []),
        (rf"(?<![\w.,$€£₹¥{MINUS}-]){candidate}{NUMBER_END}", say),
    ]


def mixed_rules() -> list[Rule]:
    """Letters with digits, which no quantity has."""
    return [
        (r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b(?<![AP]M)", _spelled),  # a postcode
        (rf"{NUMBER_START}(?<![$€£₹¥-])[A-Za-z\d]+(?:-[A-Za-z\d]+)*{NUMBER_END}", _mixed),
    ]


def _spelled(found: Match) -> str:
    return spell(found[0])


def _mixed(found: Match) -> str:
    token = found[0]
    if not (re.search(r"\d", token) and re.search(r"[A-Za-z]", token)):
        return token
    measure = r"\d{1,5}(?:[A-Za-z]{1,4}|h\d+m)?"
    if re.fullmatch(rf"{measure}(?:[-xX]{measure})*", token):  # 9AM-5PM, 500MB, 10x10
        return token
    if not token.isupper():
        is_scrambled = len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", token)) >= 3
        return spell(token) if is_scrambled else token
    is_name = len(token) < 4 or re.fullmatch(r"[A-Z]+-[1-9]\d{0,2}|\d+-[A-Z]+|Q\d-Q\d", token)
    return token if is_name and not preceded_by(LABEL, found) else spell(token)


def _labelled(found: Match) -> str:
    written = found[0]
    if len(written) < 3 or not preceded_by(rf"{LABEL}|#", found):
        return written
    if re.fullmatch(r"\d\d?-\d\d?", written) or preceded_by(ESTIMATE, found):
        return written
    is_small_or_round = len(written) < 5 or written.endswith("00")
    return written if is_small_or_round and followed_by(COUNTED, found) else spell(written)


def _grouped(found: Match) -> str:
    """Two numbers around a hyphen are a range if they rise and look chosen."""
    first, second, *more = found[0].split("-")
    if more or first.startswith("0") != (first == "0"):
        return spell(found[0])
    is_years = re.fullmatch(r"(?:1\d|20)\d\d-(?:1\d|20)?\d\d", found[0])
    if is_years or len(first + second) < 5 or followed_by(rf"{COUNTED}| ?[ap]\.?m\b", found):
        return found[0]
    is_round = first.endswith(("0", "5")) and second.endswith(("0", "99"))
    rises = float(first) < float(second) and not second.startswith("0")
    return found[0] if rises and (len(second) < 4 or is_round) else spell(found[0])


def _unlabelled(found: Match) -> str:
    """A writer who means a large quantity mostly rounds it, or separates its thousands."""
    is_quantity = (
        found[0].endswith("000") or followed_by(COUNTED, found) or preceded_by(ESTIMATE, found)
    )
    is_quantity = is_quantity or followed_by(r" ?[=×+÷]| (?:[A-Z][a-z]+ )?[a-z]+ per\b", found)
    return found[0] if is_quantity and not found[0].startswith("0") else spell(found[0])


def _state_and_zip(found: Match) -> str:
    return found[0] if found[1] == "ID" else spell(found[0])


def _letters(found: Match) -> str:
    is_shouted = preceded_by(r"[A-Z]{4} (?:IS )?", found) or followed_by(r" [A-Z]{2}", found)
    return spell(found[0]) if preceded_by(LABEL, found) and not is_shouted else found[0]


def local_rules() -> list[Rule]:
    digits = r"(?:0\d{2,}|\d{5,}(?<!00))(?:-\d+)*"
    return [(rf"{NUMBER_START}{digits}{NUMBER_END}(?! ?[$¥%]| [^\W\d_]{{4}})", _spelled)]


UNSIGNED = rf"{NUMBER_START}(?<![$€£₹¥{MINUS}-])"
LABELLED_RULES: list[Rule] = [
    (r"\b([A-Z]{2}) (\d{5}(?:-\d{4})?)\b(?<!000)", _state_and_zip),
    (rf"{UNSIGNED}{GROUPS}{NUMBER_END}(?!-[A-Za-z])", _labelled),
    (rf"{UNSIGNED}\d{{4}}(?: \d{{4,6}}){{2,3}}{NUMBER_END}", _spelled),
    (rf"{UNSIGNED}\d+(?:-\d+)+{NUMBER_END}(?!-[A-Za-z])", _grouped),
    (r"\b[A-Z]{5,8}\b", _letters),
]
UNLABELLED_RULES: list[Rule] = [(rf"{UNSIGNED}(?:\d{{5,}}|0\d{{2,}}){NUMBER_END}", _unlabelled)]
