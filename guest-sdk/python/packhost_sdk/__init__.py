"""Write packhost packs in Python.

A node is a decorated function. Its annotations give the schemas::

    pack = Pack("community.acme.search")

    @pack.node
    def search(ctx: Context, query: Query) -> str:
        return ctx.mcp.call_tool("tracker", "search", {"text": query.text}).text
"""

from ._async_context import AsyncContext
from ._async_mcp import AsyncMcp
from ._batch import ToolCall
from ._context import Context, Level
from ._errors import (
    CallError,
    Effect,
    ExpiredError,
    Failure,
    McpError,
    NodeError,
    NotFoundError,
    RefusedError,
    Retry,
    TransportError,
)
from ._mcp import Mcp
from ._pack import Pack
from ._raw import Raw
from ._results import Health, HealthState, Resource, Tool, ToolPage, ToolResult
from ._state import State, StateEntry

__all__ = [
    "AsyncContext",
    "AsyncMcp",
    "CallError",
    "Context",
    "Effect",
    "ExpiredError",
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
    "State",
    "StateEntry",
    "Tool",
    "ToolCall",
    "ToolPage",
    "ToolResult",
    "TransportError",
]
