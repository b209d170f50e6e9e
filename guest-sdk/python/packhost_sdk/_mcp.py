"""`ctx.mcp`: calls to MCP servers."""

from collections.abc import Iterable, Iterator

from ._batch import Batch, ToolCall, require_key, require_text, result_of, result_unless_used
from ._errors import CallError
from ._host import Host
from ._raw import Raw, encode
from ._results import Health, Resource, Tool, ToolPage, ToolResult


class Mcp:
    """Calls to the MCP servers that the operator configured. Each may raise a `CallError`."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def call_tool(
        self,
        server_id: str,
        name: str,
        arguments: object = None,
        *,
        idempotency_key: str | None = None,
    ) -> ToolResult:
        """Calls a tool. A result whose `isError` is true is still returned.

        A write is sent at most once for each `idempotency_key`, across runs; a later call
        with the same key gets the first one's answer.
        """
        [answer] = self.call_tools([ToolCall(server_id, name, arguments, idempotency_key)])
        return result_of(answer)

    def call_tool_unless_used(
        self, server_id: str, name: str, arguments: object = None, *, idempotency_key: str
    ) -> ToolResult | None:
        """Like `call_tool`, but gives `None` if the key's write was made and has no answer to give.

        That is so if it had other arguments, or its answer is past `retention`. A key whose
        write is unknown, in flight or was never sent raises as usual.
        """
        require_key(idempotency_key)
        [answer] = self.call_tools([ToolCall(server_id, name, arguments, idempotency_key)])
        return result_unless_used(answer)

    def call_tools(
        self, calls: Iterable[ToolCall | tuple[str, str, object]]
    ) -> list[ToolResult | CallError]:
        """Makes the calls concurrently. Gives each one's result or error, in the order given."""
        batch = Batch(calls)
        return batch.answers(self._host.call_tools(batch.sendable))

    def list_tools(self, server_id: str, cursor: str | None = None) -> ToolPage:
        """One page of a server's tools."""
        require_text(server_id=server_id, cursor="" if cursor is None else cursor)
        return ToolPage(self._host.list_tools(server_id, cursor))

    def tools(self, server_id: str) -> Iterator[Tool]:
        """All of a server's tools, fetching pages as needed. Stops at a repeated cursor."""
        cursor: str | None = None
        seen: set[str | None] = set()
        while cursor not in seen:
            seen.add(cursor)
            page = self.list_tools(server_id, cursor)
            yield from page.tools
            cursor = page.next_cursor

    def read_resource(self, server_id: str, uri: str) -> Resource:
        """Reads a resource."""
        require_text(server_id=server_id, uri=uri)
        return Resource(self._host.read_resource(server_id, uri))

    def server_health(self, server_id: str) -> Health:
        """Probes a server. Raises only `NotFoundError`."""
        require_text(server_id=server_id)
        state, discover = self._host.server_health(server_id)
        return Health(encode({"state": state, **({"discover": Raw(discover)} if discover else {})}))
