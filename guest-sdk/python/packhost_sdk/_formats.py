"""Values that JSON carries as a string in a standard format: times, decimals and UUIDs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d(:\d\d)?)?)?"
# Years and months have no fixed length, so a `timedelta` cannot hold them.
_DURATION = (
    r"(?P<sign>-?)P(?=.)((?P<weeks>\d+)W)?((?P<days>\d+)D)?"
    r"(T(?=.)((?P<hours>\d+)H)?((?P<minutes>\d+)M)?((?P<seconds>\d+)(\.(?P<fraction>\d+))?S)?)?"
)
# Beyond this, plain digits would make a long text of a short one such as `1e999999`.
_MAX_PLAIN_EXPONENT = 100


@dataclass(frozen=True)
class Format:
    """How one type is described, read and written."""

    schema: dict[str, Any]
    expected: str
    """The right form, for an error's message."""
    pattern: str
    """Python's own parsers take more than the format, such as a date for a datetime."""
    parse: Callable[[str], Any]
    write: Callable[[Any], str]

    def read(self, text: str) -> Any:
        """The value of a text, or `None` if the text does not have this format."""
        if not re.fullmatch(self.pattern, text, re.ASCII | re.IGNORECASE):
            return None
        try:
            return self.parse(text.upper())
        except (ValueError, ArithmeticError):
            return None


def _write_time(value: datetime | time) -> str:
    text = value.isoformat()
    return text.removesuffix("+00:00") + "Z" if text.endswith("+00:00") else text


def _parse_duration(text: str) -> timedelta:
    found = re.fullmatch(_DURATION, text)
    if found is None:
        raise ValueError(text)
    parts = found.groupdict("0")
    sign = -1 if parts.pop("sign") else 1
    microseconds = int(parts.pop("fraction").ljust(6, "0")[:6])
    units = {unit: int(count) for unit, count in parts.items()}
    return sign * timedelta(microseconds=microseconds, **units)


def _write_duration(value: timedelta) -> str:
    if value < timedelta(0):
        return "-" + _write_duration(-value)
    if not value:
        return "PT0S"
    hours, rest = divmod(value.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    exact_seconds = f"{seconds}.{value.microseconds:06}".rstrip("0").rstrip(".")
    counts = {"H": str(hours), "M": str(minutes), "S": exact_seconds}
    clock = "".join(count + unit for unit, count in counts.items() if count != "0")
    days = f"{value.days}D" if value.days else ""
    return f"P{days}T{clock}" if clock else f"P{days}"


def _write_decimal(value: Decimal) -> str:
    if not value.is_finite():
        raise ValueError(f"{value!r} has no JSON form; use a finite number, or None")
    return f"{value:f}" if abs(value.adjusted()) <= _MAX_PLAIN_EXPONENT else str(value)


# A datetime is also a date, so it stands first.
FORMATS: dict[type, Format] = {
    datetime: Format(
        schema={"type": "string", "format": "date-time"},
        expected='a date and time, such as "2026-01-31T09:30:00Z"',
        pattern=f"{_DATE}[T ]{_TIME}",
        parse=datetime.fromisoformat,
        write=_write_time,
    ),
    date: Format(
        schema={"type": "string", "format": "date"},
        expected='a date, such as "2026-01-31"',
        pattern=_DATE,
        parse=date.fromisoformat,
        write=date.isoformat,
    ),
    time: Format(
        schema={"type": "string", "format": "time"},
        expected='a time of day, such as "09:30:00"',
        pattern=_TIME,
        parse=time.fromisoformat,
        write=_write_time,
    ),
    timedelta: Format(
        schema={"type": "string", "format": "duration"},
        expected='a duration with no years or months, such as "P1DT2H30M"',
        pattern=_DURATION,
        parse=_parse_duration,
        write=_write_duration,
    ),
    Decimal: Format(
        schema={"anyOf": [{"type": "string"}, {"type": "number"}]},
        expected='a decimal number, such as "12.50"',
        pattern=r"[+-]?(\d+(\.\d*)?|\.\d+)(E[+-]?\d+)?",
        parse=Decimal,
        write=_write_decimal,
    ),
    UUID: Format(
        schema={"type": "string", "format": "uuid"},
        expected='a UUID, such as "123e4567-e89b-12d3-a456-426614174000"',
        pattern=r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}",
        parse=UUID,
        write=str,
    ),
}


def formatted(value: object) -> str:
    """The string that stands for a value which JSON has no type for."""
    for kind, found in FORMATS.items():
        if isinstance(value, kind):
            return found.write(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")
