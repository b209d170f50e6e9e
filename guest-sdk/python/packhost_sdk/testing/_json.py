"""Compares and measures JSON text as the host does."""

import hashlib
import json
import re
from typing import Any, NoReturn

_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]')


def digest(text: str) -> str:
    """A hash that ignores key order, spacing and escapes, but not a number's digits.

    Raises a `ValueError` if the text is not JSON.
    """
    value = json.loads(
        text,
        object_pairs_hook=_object,
        parse_int=_number,
        parse_float=_number,
        parse_constant=_refuse,
    )
    return _hash(value)


def is_deeper_than(text: str, limit: int) -> bool:
    """Whether arrays and objects nest more than `limit` deep."""
    depth = 0
    for token in _STRING_OR_BRACKET.findall(text):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        if depth > limit:
            return True
    return False


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _object(members: list[tuple[str, Any]]) -> tuple[str, str]:
    # The sort is stable: the order of duplicate keys decides which one a server reads.
    return "object", _hash(sorted(members, key=lambda member: member[0]))


def _number(digits: str) -> tuple[str, str]:
    return "number", digits


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
