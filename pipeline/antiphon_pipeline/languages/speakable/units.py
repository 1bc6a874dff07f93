"""Units of measure and rates, with the names that CLDR gives to them."""

from babel.units import format_unit

from .rules import (
    AMOUNT,
    NUMBER_START,
    Language,
    Match,
    Rule,
    any_of,
    followed_by,
    is_attributive,
    preceded_by,
)

INTERNATIONAL = {
    "length-kilometer": "km",
    "length-meter": "m",
    "length-centimeter": "cm",
    "length-millimeter": "mm",
    "area-square-kilometer": "km²",
    "area-square-meter": "m²,m2,sq m,sqm",
    "volume-cubic-meter": "m³",
    "volume-liter": "L,l",
    "volume-deciliter": "dL,dl",
    "volume-milliliter": "mL,ml",
    "mass-kilogram": "kg,kgs",
    "mass-gram": "g",
    "mass-milligram": "mg",
    "mass-microgram": "μg,mcg",
    "speed-kilometer-per-hour": "km/h,kph",
    "speed-meter-per-second": "m/s",
    "temperature-celsius": "°C,° C",
    "temperature-fahrenheit": "°F,° F",
    "digital-terabyte": "TB",
    "digital-gigabyte": "GB",
    "digital-megabyte": "MB",
    "digital-kilobyte": "kB,KB",
    "energy-kilowatt-hour": "kWh",
    "energy-kilocalorie": "kcal",
    "power-kilowatt": "kW",
    "power-watt": "W",
    "electric-volt": "V",
    "frequency-gigahertz": "GHz",
    "frequency-megahertz": "MHz",
    "frequency-kilohertz": "kHz",
    "frequency-hertz": "Hz",
    "pressure-millimeter-ofhg": "mmHg",
    "duration-minute": "min,mins",
    "duration-millisecond": "ms",
}
ENGLISH = {
    "concentr-percent": "%",
    "length-mile": "mi",
    "length-yard": "yd,yds",
    "length-foot": "ft,′",
    "length-inch": "in,″",
    "area-square-foot": "sq ft,sq. ft,sqft,ft²",
    "area-square-mile": "sq mi",
    "volume-gallon": "gal",
    "volume-fluid-ounce": "fl oz,fl. oz",
    "volume-tablespoon": "tbsp,Tbsp",
    "volume-teaspoon": "tsp",
    "mass-pound": "lb,lbs",
    "mass-ounce": "oz",
    "speed-mile-per-hour": "mph",
    "consumption-mile-per-gallon": "mpg",
    "power-horsepower": "hp",
    "digital-gigabit": "Gb",
    "digital-megabit": "Mb",
    "duration-year": "yr,yrs",
    "duration-month": "mo,mos",
    "duration-week": "wk,wks",
    "duration-hour": "h,hr,hrs",
    "duration-second": "s,sec,secs",
}
"""CLDR has one short form for a unit, where writers have several."""
PART = r"(?:half|thirds?|quarters?|eighths?|sixteenths?)"


def rules(language: Language) -> list[Rule]:
    table = INTERNATIONAL | (ENGLISH if language.is_english else {})
    units = {symbol: unit for unit, symbols in table.items() for symbol in symbols.split(",")}

    def name(symbol: str, count: int) -> str:
        return format_unit(count, units[symbol], "long", locale=language.locale).lstrip(
            "0123456789 "
        )

    def measure(found: Match) -> str:
        amount, symbol = found["amount"], found["symbol"]
        if _is_ambiguous(found):
            return found[0]
        if amount.isalpha():
            is_one = not preceded_by(r"\d and \w+ ", found)
        else:
            is_one = language.is_english and is_attributive(found)
        count = int(amount) if amount.isdecimal() and len(amount) < 4 else 100
        return f"{amount} {name(symbol, 1 if is_one else count)}"

    def rate(found: Match) -> str:
        per = found["per"]
        return f"{found['what']} per {name(per, 1) if per in units else per}"

    symbol = any_of(units)
    measures: Rule = (
        rf"(?P<amount>{NUMBER_START}{AMOUNT}|\b{PART}(?=[ ″]))(?P<gap>[ -]?)(?P<symbol>{symbol})"
        r"(?![\w'’]|-[a-z]+\b(?<!old))(?P<dot>\.(?=,| [a-z(]))?",
        measure,
    )
    if not language.is_english:
        return [measures]
    rates: Rule = (
        rf"(?P<what>\d(?: *[A-Za-z]+)?(?: [a-z]+)?|\bper [a-z]+) ?/ ?(?!or\b)"
        rf"(?P<per>{symbol}(?!\w)|[a-z]{{3,}})",
        rate,
    )
    return [
        (r"\b(\d+h) ?(\d+)m\b", r"\1 \2 min"),
        (r"(?<=\d) ?([MG]b)ps\b", r" \1/s"),
        measures,
        rates,
        rates,  # as in $8/user/month
        (rf"(?<=\bper ){symbol}(?!\w)(?<!\bin)", lambda found: name(found[0], 1)),
    ]


def _is_ambiguous(found: Match) -> bool:
    """5m may be metres, minutes or millions, 30s may be an age, and "in" is mostly a word."""
    if found["symbol"] in ("W", "V", "L") and followed_by(r"\.? (?:[A-Z][a-z]|\d)", found):
        return True  # as in 5 W Main Street
    if found["symbol"] == "in":
        is_size = preceded_by(r" by |\d ft\.? ", found) and not followed_by(r" \w", found)
        return not (found["dot"] or is_size or not found["gap"])
    if found["symbol"] == "m" and not found["gap"]:
        return not (preceded_by(r" by ", found) or followed_by(" by ", found))
    return found["symbol"] == "s" and not found["gap"] and found["amount"].endswith("0")
