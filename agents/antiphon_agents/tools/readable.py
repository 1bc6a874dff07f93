"""A tool's arguments, written as a person reads them."""

import dataclasses
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any

import pydantic
from babel import Locale, dates, lists, localedata, numbers, units

YES_NO_NONE = {
    "en": ("yes", "no", "none"),
    "de": ("ja", "nein", "keine"),
    "es": ("sí", "no", "ninguno"),
    "fr": ("oui", "non", "aucun"),
    "it": ("sì", "no", "nessuno"),
    "nl": ("ja", "nee", "geen"),
    "pt": ("sim", "não", "nenhum"),
}
MOST_DIGITS = 30
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?")


class ValueWriter:
    def __init__(self, schema: Mapping[str, Any], language: str | None) -> None:
        """The JSON Schema tells which strings are names of choices, or times."""
        self._locale = Locale(language if language and localedata.exists(language) else "en")
        parts = list(_parts_of(schema))
        enums = (part["enum"] for part in parts if isinstance(part.get("enum"), list))
        self._choices = [choice for choices in enums for choice in choices]
        self._has_times = any(part.get("format") == "time" for part in parts)

    def fields(self, values: Mapping[Any, Any]) -> str:
        return ", ".join(f"{_spaced(str(name))} {self.write(v)}" for name, v in values.items())

    def write(self, value: Any) -> str:
        yes, no, none = YES_NO_NONE.get(self._locale.language, YES_NO_NONE["en"])
        match value:
            case Enum(name=name, value=given):  # one of the two is often only a code
                label = given if isinstance(given, str) else ""
                return _spaced(max(label, name.lower(), key=len))
            case None:
                return none
            case bool():
                return yes if value else no
            case str():
                return self._string(value)
            case float() | Decimal():
                exact = value if isinstance(value, Decimal) else Decimal(str(value)).normalize()
                text = f"{exact:f}" if abs(exact.adjusted()) < MOST_DIGITS else str(exact)
                return text.replace(".", numbers.get_decimal_symbol(self._locale))
            case datetime():
                joint = " at " if self._locale.language == "en" else ", "
                return f"{self.write(value.date())}{joint}{self._time(value)}"
            case date():
                return dates.format_date(value, "long", self._locale)
            case time():
                return self._time(value)
            case timedelta():
                return self._duration(value)
            case pydantic.RootModel():
                return self.write(value.root)
            case _ if (record := _as_record(value)) is not None:
                return self.fields(record) or none
            case list() | tuple() | set() | frozenset():
                return self._list(value) or none
        return str(value)

    def _string(self, text: str) -> str:
        with suppress(ValueError):
            if found := ISO_DATE.fullmatch(text):
                return self.write((datetime if found[1] else date).fromisoformat(text))
            if self._has_times and re.match(r"\d\d:\d\d", text):
                return self._time(time.fromisoformat(text))
        return _spaced(text) if text in self._choices else text

    def _time(self, value: datetime | time) -> str:
        clock, offset = time(value.hour, value.minute, value.second), value.utcoffset()
        text = dates.format_time(clock, "medium" if value.second else "short", locale=self._locale)
        zone = "" if offset is None else timezone(offset).tzname(None)
        return " ".join(f"{text} {zone}".split())

    def _duration(self, value: timedelta) -> str:
        minutes, seconds = divmod(abs(value).seconds, 60)
        counts = {"day": abs(value).days, "hour": minutes // 60, "minute": minutes % 60}
        counts = {unit: n for unit, n in (counts | {"second": seconds}).items() if n}
        parts = [
            units.format_unit(count, f"duration-{unit}", locale=self._locale)
            for unit, count in (counts or {"second": 0}).items()
        ]
        return "-" * (value.days < 0) + lists.format_list(parts, locale=self._locale)

    def _list(self, values: Collection[Any]) -> str:
        items = [self.write(each) for each in values]
        items = sorted(items) if isinstance(values, set | frozenset) else items
        if any(", " in item for item in items):
            return "; ".join(items)
        return lists.format_list(items, locale=self._locale)


def _as_record(value: Any) -> Mapping[Any, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value) if isinstance(value, pydantic.BaseModel | Mapping) else None


def _parts_of(schema: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(schema, Mapping):
        yield schema
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _parts_of(part)


def _spaced(name: str) -> str:
    return name.replace("_", " ")
