"""From text as it is written to text as it is said. The voice reads plain numbers by itself."""

import calendar
import html
import re
import unicodedata
from collections.abc import Callable, Mapping

Rule = tuple[str, str | Callable[[re.Match[str]], str]]

CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
}
MAGNITUDES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
TITLES = {"Dr": "Doctor", "Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Prof": "Professor"}
UNITS = {"°F": "degrees Fahrenheit", "°C": "degrees Celsius", "%": "percent"}


def speakable(text: str, language: str, pronunciations: Mapping[str, str] | None) -> str:
    """Empty if there is nothing to say."""
    text = html.unescape(_rewrite(text, MARKUP_RULES))
    if pronunciations:
        text = _pronounce(text, pronunciations)
    if language == "en":
        text = _rewrite(text, ENGLISH_RULES)
    text = " ".join("".join(" " if _is_unspoken(c) else c for c in text).split())
    text = re.sub(r" (?=[.,!?;:](?: |$))", "", text)
    return text if any(character.isalnum() for character in text) else ""


def _rewrite(text: str, rules: list[Rule]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def _pronounce(text: str, pronunciations: Mapping[str, str]) -> str:
    spoken = {written.lower(): said for written, said in pronunciations.items() if written}
    longest_first = "|".join(map(re.escape, sorted(spoken, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)", re.IGNORECASE)
    return pattern.sub(lambda found: spoken.get(found[0].lower(), found[0]), text)


def _is_unspoken(character: str) -> bool:
    is_symbol = unicodedata.category(character) in ("So", "Sk", "Cc", "Cf", "Cs", "Co", "Cn", "Me")
    return (is_symbol and character != "°") or character in "*_#|~<>[]•→\ufe0f"


def _money(found: re.Match[str]) -> str:
    one, many, one_cent, many_cents = CURRENCIES[found["sign"]]
    whole, fraction = found["whole"], found["fraction"] or ""
    if size := found["size"]:
        number = f"{whole}.{fraction}" if fraction else whole
        return f"{number} {MAGNITUDES.get(size.lower(), size.strip())} {many}"
    if len(fraction) > 2:
        return f"{whole}.{fraction} {many}"
    cents = int(fraction.ljust(2, "0"))
    parts = [f"{whole} {one if whole == '1' else many}"] if whole != "0" or not cents else []
    parts += [f"{cents} {one_cent if cents == 1 else many_cents}"] if cents else []
    return " and ".join(parts)


def _time(found: re.Match[str]) -> str:
    hour, minute, half = int(found["hour"]), found["minute"] or "00", found["half"]
    on_the_hour = "" if half else "o'clock" if 0 < hour <= 12 else "hundred"
    minutes = on_the_hour if minute == "00" else _two_digits(minute)
    return f"{hour} {minutes} {half.upper() + 'M' if half else ''} "


def _year(found: re.Match[str]) -> str:
    return f"{found[0][:2]} {'hundred' if found[0][2:] == '00' else _two_digits(found[0][2:])}"


def _two_digits(digits: str) -> str:
    return f"oh {digits[1]}" if digits[0] == "0" else digits


def _date(found: re.Match[str]) -> str:
    day = int(found[3])
    suffix = "th" if 10 < day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    return f"{calendar.month_name[int(found[2])]} {day}{suffix}, {found[1]}"


def _digit_by_digit(found: re.Match[str]) -> str:
    groups = ", ".join(" ".join(group) for group in re.findall(r"\d+", found[0]))
    return f"plus {groups}" if found[0].startswith("+") else groups


def _address(found: re.Match[str]) -> str:
    return found[0].replace(".", " dot ").replace("@", " at ").replace("_", " underscore ")


MARKUP_RULES: list[Rule] = [
    (r"(?s)```.*?(?:```|\Z)", " "),
    (r"!?\[([^\]]*)\]\([^)]*\)", r"\1"),
    (r"(?:https?://(?:www\.)?|www\.)([\w-]+(?:\.[\w-]+)*)(?:\S*[\w/])?", r"\1"),
    (r"</?[a-z]+ ?/?>|&#\d{9,};?", " "),  # html.unescape fails on a huge number
    (r"(?m)^\s*(?:[-+]\s|[-=:| ]{3,}$)", " "),
    (r"(?<=\d) ?\* ?(?=\d)", " \N{MULTIPLICATION SIGN} "),
    (r"[*`]+|~~", ""),
]
ENGLISH_RULES: list[Rule] = [
    (r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", _address),
    (r"(?<![\w.-])(?:[\w-]+\.)+(?:com|org|net|io|gov|edu|ai|dev|uk)\b", _address),
    (rf"\b({'|'.join(TITLES)})\.?(?= [A-Z])", lambda found: TITLES[found[1]]),
    (r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b", _date),
    (r"\+\d{1,3}(?:[ .-]?\(?\d{2,4}\)?){2,5}", _digit_by_digit),
    (r"(?:\b1[ .-])?(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b", _digit_by_digit),
    (r"(?<![\d.,$€£])\b(?:\d{3}-(?!\d000)\d{4}|\d{7,}|0\d{2,})\b", _digit_by_digit),
    (r"(?<![\d-])([$€£]?\d[\d,.:]*) ?[-\u2013] ?(?=[$€£]?\d[\d,.:]*(?![\d-]))", r"\1 to "),
    (r"(?<![\d.,$€£#])\b(?:1[5-9]\d\d|20[1-9]\d)\b(?![.,]\d)", _year),
    (
        r"(?P<sign>[$€£])(?P<whole>\d+(?:,\d{3})*)(?:\.(?P<fraction>\d+))?"
        r"(?P<size>(?i:bn|[kmb]| (?:thousand|[mb]illion|trillion))\b)?",
        _money,
    ),
    (
        r"(?i)\b(?P<hour>[012]?\d)(?::(?P<minute>[0-5]\d)(?!\d)|(?= ?[ap]\.?m\b))"
        r"(?: ?(?P<half>[ap])\.?m\b(?:\.(?= (?-i:[a-z])))?)?",
        _time,
    ),
    (rf"(?<=\d) ?({'|'.join(UNITS)})", lambda found: f" {UNITS[found[1]]}"),
    (r"#(?=\d)", "number "),
    (r" < ", " less than "),
    (r" > ", " more than "),
    (r"~(?=\d)", "about "),
]
