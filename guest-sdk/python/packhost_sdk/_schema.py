"""The JSON Schema of an annotation."""

import inspect
from decimal import Decimal
from typing import Any, get_args, get_origin

from . import _hints as hints
from ._formats import FORMATS
from ._raw import Raw, encode_key

Schema = dict[str, Any]


def schema_of(hint: Any) -> Schema:
    """The JSON Schema of an annotation. Raises a `TypeError` if it has none."""
    builder = _Builder()
    schema = builder.schema(hint)
    definitions = {record.__name__: found for record, found in builder.recursive.items()}
    return {**schema, "$defs": definitions} if definitions else schema


class _Builder:
    def __init__(self) -> None:
        self.recursive: dict[Any, Schema] = {}
        """The classes that contain themselves."""
        self._within: list[Any] = []

    def schema(self, hint: Any) -> Schema:
        hint = hints.unwrap(hint)
        origin = get_origin(hint) or hint
        args = get_args(hint)
        if hint in (Any, object) or hints.is_subclass(hint, Raw):
            return {}
        if origin in hints.WRAPPERS:
            return _with_notes(self.schema(args[0]), args[1:])
        if origin in hints.UNIONS:
            return {"anyOf": [self.schema(option) for option in args]}
        if hints.is_choice(hint):
            return {"enum": list(args or hint)}
        if origin in hints.SCALARS:
            return {"type": hints.SCALARS[origin]}
        if hints.is_formatted(hint):
            return dict(FORMATS[origin].schema)
        if (items := hints.fixed_items(hint)) is not None:
            return _tuple([self.schema(item) for item in items], len(items))
        if origin in hints.LISTS or origin is tuple:
            return {"type": "array", "items": self.schema(args[0] if args else Any)}
        if origin in hints.SETS:
            return self._set(args[0] if args else Any)
        if origin in hints.MAPPINGS:
            return self._mapping(*(args or (str, Any)))
        if hints.is_record(hint) or hints.is_named_tuple(hint):
            return self._class(hint)
        raise TypeError(
            f"{hint!r} has no JSON form; use str, int, float, bool, None, Decimal, UUID, datetime, "
            "date, time, timedelta, list, tuple, set, dict, a union, a Literal, an Enum, "
            "a dataclass, a TypedDict, a NamedTuple, Raw or Any"
        )

    def _set(self, item: Any) -> Schema:
        kind = get_origin(hints.bare(item)) or hints.bare(item)
        if isinstance(kind, type) and kind.__hash__ is None:
            raise TypeError(
                f"a set cannot hold a {kind.__name__}; use a list, or items that are "
                "tuples, frozensets or of a `@dataclass(frozen=True)`"
            )
        return {"type": "array", "items": self.schema(item), "uniqueItems": True}

    def _mapping(self, key: Any, value: Any) -> Schema:
        schema = {"type": "object", "additionalProperties": self.schema(value)}
        names = _key_schema(key)
        return {**schema, "propertyNames": names} if names else schema

    def _class(self, hint: Any) -> Schema:
        if hint in self._within:
            self.recursive[hint] = {}
            return {"$ref": f"#/$defs/{hint.__name__}"}
        fields, required = hints.fields_of(hint)
        properties = {}
        self._within.append(hint)
        for name, field in fields.items():
            try:
                properties[name] = self.schema(field)
            except TypeError as why:
                raise TypeError(f"{hint.__name__}.{name}: {why}") from None
        self._within.pop()
        if hints.is_named_tuple(hint):
            items = [{"title": name, **item} for name, item in properties.items()]
            schema = _tuple(items, len(required))
        else:
            schema = {"type": "object", "properties": properties, "required": required}
        # A class with no docstring gets its signature as one.
        if hint.__doc__ and not hint.__doc__.startswith(f"{hint.__name__}("):
            schema["description"] = inspect.cleandoc(hint.__doc__)
        if hint in self.recursive:
            self.recursive[hint] = dict(schema)
        return schema


def _with_notes(schema: Schema, notes: tuple[object, ...]) -> Schema:
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, dict):
            schema.update(note)
    return schema


def _tuple(items: list[Schema], required: int) -> Schema:
    # JSON Schema does not allow an empty `prefixItems`.
    prefix = {"prefixItems": items} if items else {}
    return {"type": "array", **prefix, "minItems": required, "maxItems": len(items)}


def _key_schema(hint: Any) -> Schema:
    """What a dict's keys are like as strings, which is how JSON has them all."""
    hint = hints.bare(hint)
    if hint in (str, Any, Decimal):
        return {}
    if hint is int:
        return {"pattern": "^(0|-?[1-9][0-9]*)$"}
    if hints.is_formatted(hint):
        return dict(FORMATS[hint].schema)
    if hints.is_choice(hint):
        return {"enum": [Raw(encode_key(option)) for option in get_args(hint) or hint]}
    if get_origin(hint) in hints.UNIONS:
        return {"anyOf": [_key_schema(option) for option in get_args(hint)]}
    raise TypeError(
        f"{hint!r} has no JSON form as a dict's key; use str, int, Decimal, UUID, datetime, "
        "date, time, timedelta, a Literal or an Enum"
    )
