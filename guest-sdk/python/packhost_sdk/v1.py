"""OpenWOP v1's `invokeTool` and `serverStatus`, for packs that are being ported.

New code uses `ctx.mcp.call_tool` and `ctx.mcp.server_health`.
"""

from typing import Any

from ._mcp import Mcp
from ._raw import Raw
from ._results import ToolResult

__all__ = ["Invoked", "invoke_tool", "server_status"]

_STATUS = {"reachable": "connected", "unreachable": "disconnected", "incompatible": "error"}


class Invoked:
    """What `invokeTool` returns."""

    def __init__(self, raw: ToolResult) -> None:
        found = raw.member("structuredContent") or raw.member("content") or Raw("null")
        self.raw = raw
        """The `CallToolResult`, unaltered."""
        self.result: Any = found.parse()
        """`structuredContent` if it is present and not null, else `content`."""
        self.is_error = raw.is_error
        """Whether `raw.isError` is exactly `true`."""
        self._result = found

    def as_json(self) -> Raw:
        """`{result, isError, raw}`, with the server's bytes."""
        return Raw.of({"result": self._result, "isError": self.is_error, "raw": self.raw})


def invoke_tool(
    mcp: Mcp,
    server_id: str,
    tool_name: str,
    args: object = None,
    *,
    idempotency_key: str | None = None,
) -> Invoked:
    """v1's `invokeTool`."""
    return Invoked(mcp.call_tool(server_id, tool_name, args, idempotency_key=idempotency_key))


def server_status(mcp: Mcp, server_id: str) -> dict[str, Any]:
    """v1's `serverStatus`: `{serverId, status, protocolVersion?, serverInfo?}`."""
    health = mcp.server_health(server_id)
    discover = health.discover or Raw("{}")
    info = (discover.member("_meta") or Raw("{}")).member("io.modelcontextprotocol/serverInfo")
    status = {
        "serverId": server_id,
        "status": _STATUS[health.state],
        "protocolVersion": max(map(str, discover.get("supportedVersions", [])), default=None),
        "serverInfo": info and {"name": info.get("name"), "version": info.get("version")},
    }
    return {key: value for key, value in status.items() if value is not None}
