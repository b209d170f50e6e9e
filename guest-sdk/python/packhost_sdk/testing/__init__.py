"""Runs a node under plain `pytest`, against scripted answers and with no wasm build::

host = FakeHost().on_tool("tracker", "search", text("two issues"))
assert search(host.context(), Query("outage")) == "two issues"
assert host.calls == [ToolCall("tracker", "search", {"text": "outage"})]
"""

from ._answers import (
    accepted,
    declined,
    expired,
    login_required,
    rpc_error,
    structured,
    text,
    tool_error,
    unavailable,
    unknown_outcome,
)
from ._fake_host import FakeHost

__all__ = [
    "FakeHost",
    "accepted",
    "declined",
    "expired",
    "login_required",
    "rpc_error",
    "structured",
    "text",
    "tool_error",
    "unavailable",
    "unknown_outcome",
]
