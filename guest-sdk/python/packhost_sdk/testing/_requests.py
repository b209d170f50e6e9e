"""A request to the host, in a form that can be compared with a recorded one."""

import hashlib
from typing import Any, NamedTuple

from .._host import EncodedCall
from .._raw import encode
from ._json import digest

_JSON_FIELDS = ("arguments", "details", "schema", "value")
_LONGEST_UNABRIDGED = 4 << 10


class Request(NamedTuple):
    """Its kind and fields have the names that a run's journal gives them."""

    kind: str
    fields: dict[str, Any]

    def identity(self) -> str:
        """The same for equal requests. JSON is compared as the ledger compares arguments."""
        fields = {"arguments": "{}", **self.fields} if self.kind == "callTool" else self.fields
        compared = [(name, _compared(name, value)) for name, value in sorted(fields.items())]
        return repr((self.kind, compared))

    def abridged(self) -> "Request":
        """With each long text cut, as the journal has a request that was refused."""
        return Request(self.kind, {name: _abridge(value) for name, value in self.fields.items()})

    def __str__(self) -> str:
        fields = (
            f"{name}={value if name in _JSON_FIELDS else encode(value)}"
            for name, value in self.fields.items()
        )
        return " ".join([self.kind, *fields])


def of(kind: str, /, **fields: Any) -> Request:
    """A field that is `None` is the same as one that is absent."""
    return Request(kind, {name: value for name, value in fields.items() if value is not None})


def call_tool(call: EncodedCall) -> Request:
    """The request of a tool call."""
    return of(
        "callTool",
        serverId=call.server_id,
        name=call.name,
        arguments=call.arguments,
        idempotencyKey=call.idempotency_key,
    )


def from_journal(request: dict[str, Any]) -> Request:
    """Reads the `request` of a recorded call."""
    [(kind, fields)] = request.items()
    if kind == "state":
        return from_journal(fields)
    if kind == "interrupt":
        awaited = from_journal(fields["awaited"])
        return of(awaited.kind, **awaited.fields, timeoutMs=fields.get("timeoutMs"))
    return of(kind, **fields)


def _compared(name: str, value: Any) -> Any:
    try:
        return digest(value) if name in _JSON_FIELDS else value
    except (ValueError, RecursionError):
        # A journal also has what was refused for being no JSON.
        return value


def _abridge(value: Any) -> Any:
    data = value.encode(errors="backslashreplace") if isinstance(value, str) else b""
    if len(data) <= _LONGEST_UNABRIDGED:
        return value
    start = data[: _LONGEST_UNABRIDGED // 4].decode(errors="ignore")
    return f"{start}… ({len(data)} bytes, sha256:{hashlib.sha256(data).hexdigest()})"
