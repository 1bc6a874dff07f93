"""Amounts of money, with the names that CLDR gives to currencies."""

import re

from babel import Locale
from babel.core import get_global
from babel.numbers import get_currency_name

from .rules import AMOUNT, NUMBER_START, Language, Match, Rule, any_of, is_attributive

MORE_SIGNS = dict(
    pair.split("=")
    for pair in "US$=USD C$=CAD AU$=AUD S$=SGD Rs=INR Rs.=INR ₽=RUB ₺=TRY ₦=NGN ฿=THB ₴=UAH".split()
)
"""Those in common use that CLDR's English lacks."""
ALSO_WORDS = set("ALL AMD BAM BOB BSD CUP CVE GEL MAD MOP PEN PHP RON SOS TOP TRY".split())
"""Currency codes that mostly mean something else before a number."""
HUNDREDTHS = {
    "dollars": ("cent", "cents"),
    "euros": ("cent", "cents"),
    "pounds": ("penny", "pence"),
    "rupees": ("paisa", "paise"),
}
MAGNITUDES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "t": "trillion"}
SIZE = r"(?ai:bn|[kmbt]| (?:thousand|[mb]illion|trillion|lakh|crore))\b"


def _currencies() -> dict[str, str]:
    """The code of each currency in use, by its signs and by itself."""
    in_use = {
        code
        for history in get_global("territory_currencies").values()
        for code, _, ended, is_tender in history
        if is_tender and not ended
    }
    signs = {sign: code for code, sign in Locale("en").currency_symbols.items() if code in in_use}
    return {code: code for code in in_use - ALSO_WORDS} | signs | MORE_SIGNS


def _patterns(currencies: dict[str, str], amount: str) -> list[str]:
    sign, code = any_of(currencies), any_of(filter(str.isalpha, currencies))
    return [
        rf"(?<![A-Za-z])(?P<sign>{sign}) ?{amount}(?: ?(?P<code>{code})\b)?",
        rf"{NUMBER_START}{amount} ?(?P<sign>{sign})(?!\w)(?P<code>)",
    ]


def local_rules(language: Language) -> list[Rule]:
    currencies = _currencies()

    def say(found: Match) -> str:
        sign = found["code"] or found["sign"]
        if sign in ("$", "¥"):  # several countries' signs
            return f"{found['amount']} {sign}"
        count = 1 if found["amount"] == "1" else 100
        name = get_currency_name(currencies[sign], count, language.locale)
        return f"{found['amount']} {name}"

    amount = rf"(?P<amount>{AMOUNT}(?: \d{{3}}\b(?:,\d+)?)*)"
    return [(pattern, say) for pattern in _patterns(currencies, amount)]


def english_rules(language: Language) -> list[Rule]:
    currencies = _currencies()

    def say(found: Match) -> str:
        sign = found["code"] or found["sign"]
        one, many = (get_currency_name(currencies[sign], n, language.locale) for n in (1, 2))
        if len(sign) == 1 or sign.startswith("Rs"):  # the sign does not say which country's
            one, many = one.split()[-1], many.split()[-1]
        hundredths = HUNDREDTHS.get(many.split()[-1])
        many = one if is_attributive(found) else many
        amount = _with_decimal_point(found["amount"])
        whole, _, fraction = amount.partition(".")
        if size := found["size"]:
            amount += f" {MAGNITUDES.get(size.lower(), size.strip())}"
        if size or found["least"] or len(fraction) > 2 or not hundredths:
            return f"{found['least'] or ''}{amount} {one if amount == '1' else many}"
        cents = int(fraction.ljust(2, "0"))
        parts = [f"{whole} {one if whole == '1' else many}"] if whole != "0" or not cents else []
        parts += [f"{cents} {hundredths[cents != 1]}"] if cents else []
        return " and ".join(parts)

    # In "$5 to 10" the sign is for both, but not in "$5 to 10 people" or "$5 to $10".
    least = rf"(?P<least>{AMOUNT} to (?={AMOUNT}(?![\d.,]*\d)(?! [a-z]+s\b| people)))?"
    amount = rf"{least}(?P<amount>{AMOUNT})(?P<size>{SIZE})?(?: dollars\b)?"
    return [
        (rf"\b({any_of(filter(str.isalpha, currencies))}) minus ", r"minus \1"),
        *((pattern, say) for pattern in _patterns(currencies, amount)),
        (r"(?<=\d) ?¢", " cents"),
        (rf"{NUMBER_START}(\d\d?)p\b", r"\1 pence"),
        (
            rf"{NUMBER_START}(?!401k|[48]K|[1-9]M)({AMOUNT})([kKM]|bn)\b",
            lambda found: f"{found[1]} {MAGNITUDES[found[2].lower()]}",
        ),
    ]


def _with_decimal_point(amount: str) -> str:
    """From 1.234,50 as well as 1,234.50."""
    if re.fullmatch(r"\d+(?:\.\d{3})*,\d\d?", amount):
        return amount.replace(".", "").replace(",", ".")
    return amount
