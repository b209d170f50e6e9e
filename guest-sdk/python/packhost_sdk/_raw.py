"""JSON that is kept as the text it came in."""

import dataclasses
import enum
import json
import re
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

from ._formats import formatted

# Finds where a value ends without converting numbers, of which Python refuses some.
_SKIPPER = json.JSONDecoder(parse_int=len, parse_float=len)
_BETWEEN_VALUES = re.compile(r"[ \t\r\n,:]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclasses.dataclass(frozen=True)
class Raw:
    """Any JSON value, as its exact text.

    Key order, spacing, escapes and number digits survive when it is part of a node's input
    or output, or of a call's arguments.
    """

    raw: str

    @staticmethod
    def of(value: object) -> "Raw":
        """Encodes a value."""
        return Raw(encode(value))

    def parse(self) -> Any:
        """Decodes the whole value."""
        return json.loads(self.raw)

    def members(self) -> dict[str, "Raw"]:
        """The members of an object, unaltered. Empty if this is not an object."""
        children = self._children("{", "}")
        return {key.parse(): value for key, value in zip(children, children, strict=False)}

    def member(self, name: str) -> "Raw | None":
        """One member of an object, unaltered. `None` if it is absent or null."""
        found = self.members().get(name)
        return None if found is None or found.raw == "null" else found

    def get(self, name: str, default: Any = None) -> Any:
        """Decodes one member of an object."""
        found = self.member(name)
        return default if found is None else found.parse()

    def elements(self) -> list["Raw"]:
        """The elements of an array, unaltered. Empty if this is not an array."""
        return list(self._children("[", "]"))

    def _children(self, opening: str, closing: str) -> Iterator["Raw"]:
        text, end = self.raw.lstrip(), 1
        while text.startswith(opening):
            gap = _BETWEEN_VALUES.match(text, end)
            start = gap.end() if gap else end
            if text[start] == closing:
                return
            _, end = _SKIPPER.raw_decode(text, start)
            yield Raw(text[start:end])


def encode(value: object) -> str:
    """The JSON text of a value, with that of each `Raw` in it unchanged."""
    if isinstance(value, Raw):
        return value.raw
    if isinstance(value, enum.Enum):
        return encode(value.value)
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return encode({field.name: getattr(value, field.name) for field in fields})
    if isinstance(value, Mapping):
        members = (f"{encode_key(key)}:{encode(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(encode, value)) + "]"
    if isinstance(value, Set):
        return encode(sorted(value, key=_place_in_set))
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=formatted)
    return escape_surrogates(text)


def _place_in_set(item: object) -> tuple[int, Any, str]:
    """A set's own order depends on hashes, and a write's arguments must never vary."""
    if isinstance(item, enum.Enum):
        return _place_in_set(item.value)
    text = encode(item)
    if isinstance(item, int | float | Decimal):
        return 0, Decimal(item), text
    if isinstance(item, str):
        return 1, item, text
    return 2, text, text


def encode_key(key: object) -> str:
    """The JSON text of a dict's key, which is always a string."""
    text = encode(key)
    return text if text.startswith('"') else encode(text)


def escape_surrogates(text: str) -> str:
    """A lone surrogate has no UTF-8 form, so it could not be handed to the host."""
    return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
