"""`ctx.mcp` of an async node."""

from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

from ._batch import Batch, ToolCall, require_key, result_of, result_unless_used
from ._errors import CallError
from ._mcp import Mcp
from ._results import Health, Resource, Tool, ToolPage, ToolResult

if TYPE_CHECKING:
    from ._agenda import Agenda


class AsyncMcp:
    """Like `Mcp`, but awaited.

    The tool calls that are pending when no task can go on leave as one batch, in the order
    they were made. One that is cancelled before then is not sent. One that has left gets
    its answer even if a time limit passes meanwhile.
    """

    def __init__(self, blocking: Mcp, agenda: "Agenda") -> None:
        self._blocking = blocking
        self._agenda = agenda

    async def call_tool(
        self,
        server_id: str,
        name: str,
        arguments: object = None,
        *,
        idempotency_key: str | None = None,
    ) -> ToolResult:
        """Calls a tool. See `Mcp.call_tool`."""
        [answer] = await self.call_tools([ToolCall(server_id, name, arguments, idempotency_key)])
        return result_of(answer)

    async def call_tool_unless_used(
        self, server_id: str, name: str, arguments: object = None, *, idempotency_key: str
    ) -> ToolResult | None:
        """Gives `None` if the key was used. See `Mcp.call_tool_unless_used`."""
        require_key(idempotency_key)
        [answer] = await self.call_tools([ToolCall(server_id, name, arguments, idempotency_key)])
        return result_unless_used(answer)

    async def call_tools(
        self, calls: Iterable[ToolCall | tuple[str, str, object]]
    ) -> list[ToolResult | CallError]:
        """Gives each call's result or error, in the order given."""
        batch = Batch(calls)
        sent = await self._agenda.call_tools(batch.sendable) if batch.sendable else []
        return batch.answers(sent)

    async def list_tools(self, server_id: str, cursor: str | None = None) -> ToolPage:
        """One page of a server's tools."""
        return await self._agenda.read(lambda: self._blocking.list_tools(server_id, cursor))

    async def tools(self, server_id: str) -> AsyncIterator[Tool]:
        """All of a server's tools, for `async for`. Stops at a repeated cursor."""
        tools = self._blocking.tools(server_id)
        while tool := await self._agenda.read(lambda: next(tools, None)):
            yield tool

    async def read_resource(self, server_id: str, uri: str) -> Resource:
        """Reads a resource."""
        return await self._agenda.read(lambda: self._blocking.read_resource(server_id, uri))

    async def server_health(self, server_id: str) -> Health:
        """Probes a server. Raises only `NotFoundError`."""
        return await self._agenda.read(lambda: self._blocking.server_health(server_id))
