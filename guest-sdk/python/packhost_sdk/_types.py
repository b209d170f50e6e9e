"""What an annotation means: its JSON Schema, and how JSON is read into it."""

import dataclasses
import enum
import inspect
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from ._raw import Raw, encode

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_UNIONS = (Union, types.UnionType)
_WRAPPERS = (Annotated, Required, NotRequired)


class DecodeError(ValueError):
    """JSON does not fit an annotation."""


def _is_record(hint: Any) -> bool:
    return typing.is_typeddict(hint) or (
        dataclasses.is_dataclass(hint) and not _is_subclass(hint, Raw)
    )


def _is_subclass(hint: Any, base: type) -> bool:
    return isinstance(hint, type) and issubclass(hint, base)


def _unwrap(hint: Any) -> Any:
    """Sees through `None`, `NewType` and the `type` statement."""
    inner = getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None)
    return type(None) if hint is None else _unwrap(inner) if inner else hint


def _fields(record: Any) -> tuple[dict[str, Any], list[str]]:
    """A record's annotations, and the names of its required fields."""
    hints = typing.get_type_hints(record, include_extras=True)
    if typing.is_typeddict(record):
        # `__required_keys__` misses these marks where annotations are strings.
        marks = {name: get_origin(hint) for name, hint in hints.items()}
        usual = {name for name in record.__required_keys__ if marks[name] is not NotRequired}
        return hints, [name for name in hints if name in usual or marks[name] is Required]
    fields = [field for field in dataclasses.fields(record) if field.init]
    lacking = (f for f in fields if f.default is f.default_factory is dataclasses.MISSING)
    return {field.name: hints[field.name] for field in fields}, [f.name for f in lacking]


def schema_of(hint: Any) -> dict[str, Any]:
    """The JSON Schema of an annotation."""
    recursive: dict[Any, Any] = {}
    schema = _schema(hint, (), recursive)
    definitions = {record.__name__: found for record, found in recursive.items()}
    return {**schema, "$defs": definitions} if definitions else schema


def _schema(hint: Any, within: tuple[Any, ...], recursive: dict[Any, Any]) -> dict[str, Any]:
    def of(inner: Any) -> dict[str, Any]:
        return _schema(inner, (*within, hint), recursive)

    hint = _unwrap(hint)
    origin, args = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object) or _is_subclass(hint, Raw):
        return {}
    if origin in _WRAPPERS:
        schema = of(args[0])
        for note in args[1:]:
            schema |= {"description": note} if isinstance(note, str) else {}
            schema |= note if isinstance(note, dict) else {}
        return schema
    if origin in _UNIONS:
        return {"anyOf": [of(option) for option in args]}
    if origin is Literal or _is_subclass(hint, enum.Enum):
        return {"enum": list(args or hint)}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in (list, Sequence):
        return {"type": "array", "items": of(args[0] if args else Any)}
    if origin in (dict, Mapping) and args[:1] in ((), (str,)):
        return {"type": "object", "additionalProperties": of(args[1] if args else Any)}
    if not _is_record(hint):
        raise TypeError(
            f"{hint!r} has no JSON form; use str, int, float, bool, None, list, dict[str, ...], "
            "a union, a Literal, an Enum, a dataclass, a TypedDict, Raw or Any"
        )
    if hint in within:
        recursive[hint] = None
        return {"$ref": f"#/$defs/{hint.__name__}"}
    hints, required = _fields(hint)
    properties = {}
    for name, field in hints.items():
        try:
            properties[name] = of(field)
        except TypeError as why:
            raise TypeError(f"{hint.__name__}.{name}: {why}") from None
    schema = {"type": "object", "properties": properties, "required": required}
    # A dataclass with no docstring gets its signature as one.
    if hint.__doc__ and not hint.__doc__.startswith(f"{hint.__name__}("):
        schema["description"] = inspect.cleandoc(hint.__doc__)
    if hint in recursive:
        recursive[hint] = dict(schema)
    return schema


def decode(hint: Any, raw: Raw, path: str) -> Any:
    """Reads JSON as an annotation says. `path` names it in a `DecodeError`."""
    hint = _unwrap(hint)
    origin, args, first = get_origin(hint) or hint, get_args(hint), raw.raw.lstrip()[0]
    if hint in (Any, object):
        return raw.parse()
    if _is_subclass(hint, Raw):
        return hint(raw.raw)
    if origin in _WRAPPERS:
        return decode(args[0], raw, path)
    if origin in _UNIONS:
        return _decode_first(args, raw, path)
    if origin is Literal or _is_subclass(hint, enum.Enum):
        for option in args or hint:
            if encode(option) == encode(raw.parse()):
                return option
    elif origin in (list, Sequence) and first == "[":
        items = enumerate(raw.elements())
        return [decode(args[0] if args else Any, item, f"{path}[{i}]") for i, item in items]
    elif origin in (dict, Mapping) and first == "{":
        values = raw.members().items()
        return {k: decode(args[1] if args else Any, v, f"{path}.{k}") for k, v in values}
    elif _is_record(hint) and first == "{":
        return _decode_record(hint, raw.members(), path)
    elif origin in _SCALARS and first not in "[{":
        value = raw.parse()
        if type(value) is hint or (hint is float and type(value) is int):
            return value
        # JSON Schema counts 1.0 as an integer.
        if hint is int and type(value) is float and value.is_integer():
            return int(value)
    raise DecodeError(f"{path} is not of type {getattr(hint, '__name__', hint)}")


def _decode_first(options: tuple[Any, ...], raw: Raw, path: str) -> Any:
    if type(None) in options and raw.raw == "null":
        return None
    given, problems = raw.members().keys(), []

    def unused(option: Any) -> int:
        return len(given - _fields(option)[0].keys()) if _is_record(option) else 0

    # A record that fits may still drop members which another would keep.
    for option in sorted(options, key=unused):
        try:
            return decode(option, raw, path)
        except DecodeError as problem:
            problems.append(str(problem))
    raise DecodeError(", and ".join(problems))


def _decode_record(record: Any, members: dict[str, Raw], path: str) -> Any:
    hints, required = _fields(record)
    for name in required:
        if name not in members:
            raise DecodeError(f"{path} has no `{name}`")
    given = (name for name in hints if name in members)
    return record(**{name: decode(hints[name], members[name], f"{path}.{name}") for name in given})
