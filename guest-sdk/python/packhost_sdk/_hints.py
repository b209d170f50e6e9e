"""Tells annotations apart, for their schemas and for reading JSON into them."""

import dataclasses
import enum
import types
import typing
from collections import abc
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from ._formats import FORMATS
from ._raw import Raw

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
UNIONS = (Union, types.UnionType)
WRAPPERS = (Annotated, Required, NotRequired)
LISTS = (list, abc.Sequence)
SETS = (set, frozenset, abc.Set)
MAPPINGS = (dict, abc.Mapping)


def is_subclass(hint: Any, base: type) -> bool:
    """Like `issubclass`, for any annotation."""
    return isinstance(hint, type) and issubclass(hint, base)


def is_record(hint: Any) -> bool:
    """Whether it is a dataclass or a `TypedDict`, which JSON has as an object."""
    if typing.is_typeddict(hint):
        return True
    return dataclasses.is_dataclass(hint) and not is_subclass(hint, Raw)


def is_named_tuple(hint: Any) -> bool:
    """Whether it is a `NamedTuple`, which JSON has as an array."""
    return is_subclass(hint, tuple) and hasattr(hint, "_fields")


def is_choice(hint: Any) -> bool:
    """Whether it is a `Literal` or an `Enum`."""
    return get_origin(hint) is Literal or is_subclass(hint, enum.Enum)


def is_formatted(hint: Any) -> bool:
    """Whether it is a date, or another type that JSON has as a string in a standard format."""
    return isinstance(hint, type) and hint in FORMATS


def unwrap(hint: Any) -> Any:
    """Sees through `None`, `NewType` and the `type` statement."""
    if hint is None:
        return type(None)
    inner = getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None)
    return unwrap(inner) if inner else hint


def bare(hint: Any) -> Any:
    """Like `unwrap`, and also drops the notes of `Annotated`."""
    hint = unwrap(hint)
    return bare(get_args(hint)[0]) if get_origin(hint) in WRAPPERS else hint


def fixed_items(hint: Any) -> tuple[Any, ...] | None:
    """The types of the items of `tuple[A, B]`. `None` for any other annotation."""
    args = get_args(hint)
    # A bare `typing.Tuple` has no `__args__`, while those of `tuple[()]` are empty.
    is_fixed = get_origin(hint) is tuple and hasattr(hint, "__args__") and ... not in args
    return args if is_fixed else None


def fields_of(record: Any) -> tuple[dict[str, Any], list[str]]:
    """The annotations of a record or a named tuple, and the names of its required fields."""
    hints = typing.get_type_hints(record, include_extras=True)
    if is_named_tuple(record):
        required = [name for name in record._fields if name not in record._field_defaults]
        return {name: hints.get(name, Any) for name in record._fields}, required
    if typing.is_typeddict(record):
        # `__required_keys__` misses these marks where annotations are strings.
        marks = {name: get_origin(hint) for name, hint in hints.items()}
        usual = {name for name in record.__required_keys__ if marks[name] is not NotRequired}
        return hints, [name for name in hints if name in usual or marks[name] is Required]
    fields = [field for field in dataclasses.fields(record) if field.init]
    lacking = (f for f in fields if f.default is f.default_factory is dataclasses.MISSING)
    return {field.name: hints[field.name] for field in fields}, [f.name for f in lacking]
