"""Dates and times of day."""

import calendar
from contextlib import suppress
from datetime import date, datetime

from babel import Locale
from babel.dates import format_date, parse_date

from .codes import spell
from .rules import (
    DASH,
    MINUS,
    NUMBER_END,
    NUMBER_START,
    Language,
    Match,
    Rule,
    any_of,
    followed_by,
    preceded_by,
)

MONTHS, DAYS = calendar.month_name[1:], list(calendar.day_name)
SHORT_MONTHS = {name[:3]: name for name in MONTHS if name != "May"} | {"Sept": "September"}
SHORT_DAYS = {name[:3]: name for name in DAYS} | {
    "Tues": "Tuesday",
    "Weds": "Wednesday",
    "Thur": "Thursday",
    "Thurs": "Thursday",
}
MONTH, DAY = any_of(MONTHS), any_of(DAYS)
SHORT_MONTH, SHORT_DAY = any_of(SHORT_MONTHS), any_of(SHORT_DAYS)
HALF = r"(?i:[ap]\.?m\b)"
ZONE = r"Z|\+\d\d:?\d\d|(?<![T ]\d\d:\d\d)-\d\d:?\d\d|(?<=T\d\d:\d\d)-0\d:\d\d"
"""In 14:30-15:30 the hyphen makes a range, and no offset."""
ISO = (
    r"(?<![\w-])(?P<date>\d{4}[-/]\d\d[-/]\d\d)(?!-\d)"
    rf"(?:[T ](?P<time>\d\d:\d\d(?::\d\d)?)(?:\.\d+)?(?P<zone>{ZONE})?)?(?!\w)"
)
NUMERIC_DATE = rf"{NUMBER_START}(?<!-)(\d\d?)([/.-])(\d\d?)\2((?:19|20)\d\d|(?<=/)\d\d){NUMBER_END}"
DAY_NUMBER = r"(?:0?[1-9]|[12]\d|3[01])"
DAY_NUMBERS = rf"{DAY_NUMBER}(?: ?{DASH} ?{DAY_NUMBER})?{NUMBER_END}(?! ?{HALF})"


def ordinal(number: int) -> str:
    suffixes = {"one": "st", "two": "nd", "few": "rd", "other": "th"}
    return f"{number}{suffixes[Locale('en').ordinal_form(number)]}"


def two_digits(digits: str) -> str:
    return f"oh {digits[1]}" if digits[0] == "0" else digits


def _moment(found: Match) -> datetime | None:
    with suppress(ValueError):
        day = found["date"].replace("/", "-")
        return datetime.fromisoformat(f"{day}T{found['time'] or '00:00'}{found['zone'] or ''}")
    return None


def _zone(moment: datetime) -> str:
    if (offset := moment.utcoffset()) is None:
        return ""
    hours, minutes = divmod(abs(int(offset.total_seconds())) // 60, 60)
    shift = f" {MINUS if offset.days < 0 else '+'}{hours}" if offset else ""
    return f" UTC{shift}{f' {minutes}' if minutes else ''}"


def local_rules(language: Language) -> list[Rule]:
    def iso(found: Match) -> str:
        if not (moment := _moment(found)):
            return found[0]
        time = f", {moment.hour}:{moment:%M}{_zone(moment)}" if found["time"] else ""
        return format_date(moment, "long", language.locale) + time

    def numeric(found: Match) -> str:
        with suppress(ValueError):
            return format_date(parse_date(found[0], language.locale), "long", language.locale)
        return found[0]

    return [(ISO, iso), (NUMERIC_DATE, numeric)]


def _iso(found: Match) -> str:
    if not (moment := _moment(found)):
        return found[0]
    said = f"{_month_and_day(moment.month, moment.day)}, {moment.year}"
    if not found["time"]:
        return said
    half = "" if followed_by(f" ?{HALF}", found) else " AM" if moment.hour < 12 else " PM"
    return f"{said} at {moment.hour % 12 or 12}:{moment:%M}{half}{_zone(moment)}"


def _month_and_day(month: int, day: int) -> str:
    return f"{MONTHS[month - 1]} {ordinal(day)}"


def _either_way(first: int, second: int) -> str | None:
    """03/04 is March in one country and April in another, so it is said in its written order."""
    readings = set()
    for month, day in ((first, second), (second, first)):
        with suppress(ValueError):
            date(2000, month, day)  # a leap year
            readings.add(_month_and_day(month, day))
    return f"{first}, {second}" if len(readings) == 2 else next(iter(readings), None)


def _numeric_date(found: Match) -> str:
    said = _either_way(int(found[1]), int(found[3]))
    return f"{said}, {two_digits(found[4])}" if said else found[0]


def _year_and_month(found: Match) -> str:
    """Invoices are numbered like this too, so it is a month only after a word of time."""
    of_time = (
        r"in|on|for|from|to|by|since|until|through|before|after|during|between|\d+ and|as of|due"
        r"|month|period|dated?|expir\w+|starts?|starting|ends?|renews"
    )
    is_month = preceded_by(rf"(?i:\b(?:{of_time})(?: is| was)?\W+)", found)
    return f"{MONTHS[int(found[2]) - 1]} {found[1]}" if is_month else spell(found[0])


def _date_without_year(found: Match) -> str:
    is_date = preceded_by(rf"(?i:\b(?:on|due|until|{DAY},?) )", found) and found[0] != "24/7"
    is_date = is_date and not followed_by(r" of\b", found)
    return (is_date and _either_way(int(found[1]), int(found[2]))) or found[0]


def _short_day(found: Match) -> str:
    """Sun, Sat, Wed and Mon are words as well."""
    is_word = preceded_by(r"\b[Tt]he ", found) or followed_by(
        rf" (?!{DAY}|{SHORT_DAY}|{MONTH}|{SHORT_MONTH})[A-Z][a-z]", found
    )
    if found[1] in ("Sun", "Sat") and preceded_by(r"^\W*|[.!?] ", found):
        is_word |= followed_by(r" (?!(?:to|through|and|or|at|from|closed)\b)[a-z]", found)
    return found[0] if is_word else SHORT_DAYS[found[1]]


def _short_month(found: Match) -> str:
    """Jan is a name as well."""
    other = rf"(?:{SHORT_MONTH}|{MONTH})\b"
    between = rf"\.? ?(?:{DASH}|to|through|and|or|[,/]) ?"
    is_month = (
        followed_by(rf"[ -]\d|{between}{other}", found)
        or preceded_by(rf"\d(?:st|nd|rd|th)?(?: of)?[ -]|{other}{between}", found)
        or preceded_by(r"\b(?:in|since|until|early|late|mid)[ -]", found)
    )
    return SHORT_MONTHS[found[1]] if is_month else found[0]


def _ordinals(days: str, between: str) -> str:
    return between.join(ordinal(int(day)) for day in days.replace("\N{EN DASH}", "-").split("-"))


def _time(found: Match) -> str:
    hour, minute, second = int(found["hour"]), found["minute"] or "00", int(found["second"] or 0)
    half = f"{found['half'].upper()}M" if found["half"] else ""
    is_duration = not half and (
        preceded_by(r"(?i:\b(?:lasts|lasted|took|takes|in|time of|duration|length)\W+)", found)
        or (found["second"] and len(found["hour"]) == 1 and not preceded_by(r"\bat ", found))
    )
    if is_duration and found["second"]:
        parts = {"hr": hour, "min": int(minute), "sec": second}
        return " ".join(f"{count} {unit}" for unit, count in parts.items() if count) or "0 sec"
    is_24_hour = hour > 12 or found["hour"].startswith("0")
    if is_24_hour and not (half or is_duration or followed_by(rf" to [\d:]+ ?{HALF}", found)):
        half = "PM" if 12 <= hour < 24 else "AM"
    hour = (hour % 12 or 12) if half else hour
    minutes = two_digits(minute) if minute != "00" else "" if half else "o'clock"
    return f"{hour} {minutes} {half} {f'and {second} sec' if second else ''}".strip()


INNER_DOT = r"(?:\.(?=,| ?[-–&/]| [a-z\d]| {})|)"
DATE_RULES: list[Rule] = [
    (rf"(?<=\d{{4}}-\d\d-\d\d) ?{DASH} ?(?=\d{{4}}-\d\d-)", " to "),
    (rf"(?<=/\d{{4}}) ?{DASH} ?(?=\d\d?/)", " to "),
    (ISO, _iso),
    (NUMERIC_DATE, _numeric_date),
    (rf"{NUMBER_START}(?<!-)(20[1-9]\d)-(0[1-9]|1[0-2]){NUMBER_END}(?!-)", _year_and_month),
    (rf"\b({SHORT_DAY})\b{INNER_DOT.format(f'(?:{SHORT_MONTH}|May)')}", _short_day),
    (rf"\b({SHORT_MONTH})\b{INNER_DOT.format(MONTH)}", _short_month),
    (rf"\bM{DASH}F\b", "Monday to Friday"),
    (rf"(?<=day)/(?={DAY})", " and "),
    (rf"{NUMBER_START}(\d\d?)/(\d\d?){NUMBER_END}", _date_without_year),
    (rf"\b({DAY_NUMBER})-({MONTH})-(?=\d)", r"\1 \2 "),
    (
        rf"\b({MONTH}) ({DAY_NUMBERS})(?! (?:people|[a-z]+[a-rt-z]s)\b(?<!works|suits))",
        lambda found: f"{found[1]} {_ordinals(found[2], ' to ')}",
    ),
    (
        rf"(?:\b([Tt]he) )?{NUMBER_START}({DAY_NUMBERS}) (?={MONTH}\b(?! \d\d?[a-z]))",
        lambda found: f"{found[1] or 'the'} {_ordinals(found[2], ' to the ')} of ",
    ),
]
TIME_RULES: list[Rule] = [
    (
        rf"{NUMBER_START}(?P<hour>[01]?\d|2[0-4])"
        rf"(?:(?::|\.(?=\d\d ?{HALF}))(?P<minute>[0-5]\d)"
        rf"(?::(?P<second>[0-5]\d))?(?!\d)|(?= ?{HALF}))"
        rf"(?: ?(?P<half>[apAP])\.?[mM]\b{INNER_DOT.format(f'(?:{DAY}|[A-Z]{{2}})')})?",
        _time,
    ),
]
