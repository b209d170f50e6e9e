"""What a test scripts tools and waits with."""

from typing import Any

from .._errors import CallError, McpError, RefusedError, TransportError
from .._host import Outcome
from .._raw import Raw, encode


def text(content: str) -> dict[str, Any]:
    """A tool's result of one text block."""
    return {"content": [{"type": "text", "text": content}]}


def structured(value: object) -> dict[str, Any]:
    """A tool's result with `structuredContent`."""
    return {**text(encode(value)), "structuredContent": value}


def tool_error(message: str) -> dict[str, Any]:
    """A tool's result whose `isError` is true."""
    return {**text(message), "isError": True}


def rpc_error(code: int, message: str) -> CallError:
    """A JSON-RPC error."""
    return McpError(Raw.of({"code": code, "message": message}))


def unavailable() -> CallError:
    """The server could not be reached, and nothing happened."""
    return TransportError("upstream_unavailable", "the server is down", "none", "safe")


def login_required() -> CallError:
    """The server needs a login that nobody has made, and nothing happened."""
    return RefusedError("login_required", "the server needs a login", "none", "safe")


def unknown_outcome() -> CallError:
    """A write's reply was lost."""
    code = "ambiguous_external_outcome"
    return TransportError(code, "the reply was lost", "unknown", "reconcile-first")


def accepted() -> Outcome:
    """A person says yes to `ctx.approve`."""
    return Outcome("accepted")


def declined() -> Outcome:
    """A person says no."""
    return Outcome("declined")


def expired() -> Outcome:
    """The time limit passes, and so does that much of the clock."""
    return Outcome("expired")
