"""Reads JSON into the type that an annotation names."""

import re
from decimal import Decimal
from typing import Any, get_args, get_origin

from . import _hints as hints
from ._formats import FORMATS
from ._raw import Raw, encode

_BARE_KEY = re.compile(r"0|-?[1-9][0-9]*|true|false|null")
_MAX_SHOWN = 60


class DecodeError(ValueError):
    """JSON does not fit an annotation."""


def decode(hint: Any, raw: Raw, path: str) -> Any:
    """Reads JSON as an annotation says. `path` names it in a `DecodeError`."""
    hint = hints.bare(hint)
    origin = get_origin(hint) or hint
    args = get_args(hint)
    first = raw.raw.lstrip()[0]
    if hint in (Any, object):
        return raw.parse()
    if hints.is_subclass(hint, Raw):
        return hint(raw.raw)
    if origin in hints.UNIONS:
        return _decode_union(args, raw, path)
    if hints.is_formatted(hint):
        return _decode_format(origin, raw, path)
    if hints.is_choice(hint):
        for option in args or hint:
            if encode(option) == encode(raw.parse()):
                return option
    elif first == "[":
        return _decode_array(hint, raw.elements(), path)
    elif origin in hints.MAPPINGS and first == "{":
        return _decode_mapping(args or (str, Any), raw.members(), path)
    elif hints.is_record(hint) and first == "{":
        return _decode_record(hint, raw.members(), path)
    elif origin in hints.SCALARS and first != "{":
        value = raw.parse()
        if type(value) is hint or (hint is float and type(value) is int):
            return value
        # JSON Schema counts 1.0 as an integer.
        if hint is int and type(value) is float and value.is_integer():
            return int(value)
    raise _wrong_type(hint, path)


def _wrong_type(hint: Any, path: str) -> DecodeError:
    problem = f"{path} is not of type {getattr(hint, '__name__', hint)}"
    origin = get_origin(hint) or hint
    if hints.is_named_tuple(hint):
        return DecodeError(f"{problem}; give an array: [{', '.join(hint._fields)}]")
    if origin is tuple or origin in hints.SETS:
        return DecodeError(f"{problem}; give an array")
    return DecodeError(problem)


def _decode_format(kind: type, raw: Raw, path: str) -> Any:
    text = raw.raw.strip()
    value = None
    if text.startswith('"'):
        value = FORMATS[kind].read(raw.parse())
    elif kind is Decimal:
        # A number is read from its digits, since a float would round them.
        value = FORMATS[kind].read(text)
    if value is None:
        shown = text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "…"
        raise DecodeError(f"{path} must be {FORMATS[kind].expected}, not {shown}")
    return value


def _decode_union(options: tuple[Any, ...], raw: Raw, path: str) -> Any:
    if type(None) in options and raw.raw == "null":
        return None
    given = raw.members().keys()
    has_format = any(hints.is_formatted(hints.bare(option)) for option in options)

    def rank(option: Any) -> int:
        # A record that fits may still drop members which another would keep.
        if hints.is_record(option):
            return len(given - hints.fields_of(option)[0].keys())
        # A `str` would take every date, so that `str | date` never gave one.
        return 1 if has_format and hints.bare(option) is str else 0

    problems = []
    for option in sorted(options, key=rank):
        try:
            return decode(option, raw, path)
        except DecodeError as problem:
            if option is not type(None):
                problems.append(str(problem))
    raise DecodeError(", and ".join(problems))


def _decode_array(hint: Any, elements: list[Raw], path: str) -> Any:
    origin = get_origin(hint) or hint
    if hints.is_named_tuple(hint):
        fields, required = hints.fields_of(hint)
        return hint(*_decode_items(tuple(fields.values()), len(required), elements, path))
    if (fixed := hints.fixed_items(hint)) is not None:
        return tuple(_decode_items(fixed, len(fixed), elements, path))
    if origin not in (*hints.LISTS, *hints.SETS, tuple):
        raise _wrong_type(hint, path)
    item = (get_args(hint) or [Any])[0]
    values = _decode_items((item,) * len(elements), 0, elements, path)
    if origin in hints.LISTS:
        return values
    if origin is tuple:
        return tuple(values)
    distinct = _distinct(values, path)
    return frozenset(distinct) if origin is frozenset else distinct


def _decode_items(
    items: tuple[Any, ...], required: int, elements: list[Raw], path: str
) -> list[Any]:
    if not required <= len(elements) <= len(items):
        count = required if required == len(items) else f"{required} to {len(items)}"
        raise DecodeError(f"{path} must be an array of length {count}, not {len(elements)}")
    return [decode(items[i], element, f"{path}[{i}]") for i, element in enumerate(elements)]


def _distinct(values: list[Any], path: str) -> set[Any]:
    found: set[Any] = set()
    for index, value in enumerate(values):
        try:
            found.add(value)
        except TypeError as why:
            raise DecodeError(f"{path}[{index}] cannot be in a set: {why}") from None
        if len(found) == index:
            raise DecodeError(f"{path}[{index}] repeats an earlier item; a set has each once")
    return found


def _decode_mapping(args: tuple[Any, ...], members: dict[str, Raw], path: str) -> dict[Any, Any]:
    key_hint, value_hint = args
    found = {}
    for name, member in members.items():
        key = name if key_hint is str else _decode_key(key_hint, name, f"a key of {path}")
        if key in found:
            raise DecodeError(f"{path}.{name} repeats an earlier key in another spelling")
        found[key] = decode(value_hint, member, f"{path}.{name}")
    return found


def _decode_key(hint: Any, name: str, path: str) -> Any:
    try:
        return decode(hint, Raw.of(name), path)
    except DecodeError:
        # A key such as 7 is written in quotes.
        if not _BARE_KEY.fullmatch(name):
            raise
    return decode(hint, Raw(name), path)


def _decode_record(record: Any, members: dict[str, Raw], path: str) -> Any:
    fields, required = hints.fields_of(record)
    for name in required:
        if name not in members:
            raise DecodeError(f"{path} has no `{name}`")
    given = (name for name in fields if name in members)
    return record(**{name: decode(fields[name], members[name], f"{path}.{name}") for name in given})
