"""Write packhost packs in Python.

A node is a decorated function. Its annotations give the schemas::

    pack = Pack("community.acme.search")

    @pack.node
    def search(ctx: Context, query: Query) -> str:
        return ctx.mcp.call_tool("tracker", "search", {"text": query.text}).text
"""

from ._context import Context, Level
from ._errors import (
    CallError,
    Effect,
    Failure,
    McpError,
    NodeError,
    NotFoundError,
    RefusedError,
    Retry,
    TransportError,
)
from ._mcp import Mcp, ToolCall
from ._pack import Pack
from ._raw import Raw
from ._results import Health, HealthState, Resource, Tool, ToolPage, ToolResult

__all__ = [
    "CallError",
    "Context",
    "Effect",
    "Failure",
    "Health",
    "HealthState",
    "Level",
    "Mcp",
    "McpError",
    "NodeError",
    "NotFoundError",
    "Pack",
    "Raw",
    "RefusedError",
    "Resource",
    "Retry",
    "Tool",
    "ToolCall",
    "ToolPage",
    "ToolResult",
    "TransportError",
]
