"""`ctx.mcp`: calls to MCP servers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ._errors import CallError, RefusedError
from ._host import EncodedCall, Host
from ._raw import Raw, encode, escape_surrogates
from ._results import Health, Resource, Tool, ToolPage, ToolResult


class ToolCall(NamedTuple):
    """One call of a fan-out. A plain tuple `(server_id, name, arguments)` will do too."""

    server_id: str
    name: str
    arguments: object = None
    idempotency_key: str | None = None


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
        if isinstance(answer, CallError):
            raise answer
        return answer

    def call_tools(
        self, calls: Iterable[ToolCall | tuple[str, str, object]]
    ) -> list[ToolResult | CallError]:
        """Makes the calls concurrently. Gives each one's result or error, in the order given."""
        checked = [_encoded(ToolCall(*call)) for call in calls]
        sendable = [call for call in checked if isinstance(call, EncodedCall)]
        sent = iter(self._host.call_tools(sendable))
        answers = [call if isinstance(call, CallError) else next(sent) for call in checked]
        return [ToolResult(answer) if isinstance(answer, str) else answer for answer in answers]

    def list_tools(self, server_id: str, cursor: str | None = None) -> ToolPage:
        """One page of a server's tools."""
        _require_text(server_id=server_id, cursor="" if cursor is None else cursor)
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
        _require_text(server_id=server_id, uri=uri)
        return Resource(self._host.read_resource(server_id, uri))

    def server_health(self, server_id: str) -> Health:
        """Probes a server. Raises only `NotFoundError`."""
        _require_text(server_id=server_id)
        state, discover = self._host.server_health(server_id)
        return Health(encode({"state": state, **({"discover": Raw(discover)} if discover else {})}))


def _require_text(**fields: object) -> None:
    """Anything else would abort the interpreter on its way to the host."""
    for name, value in fields.items():
        if not isinstance(value, str) or escape_surrogates(value) != value:
            raise RefusedError("validation_error", f"`{name}` must be a string, not {value!r}")


def _encoded(call: ToolCall) -> EncodedCall | CallError:
    key = call.idempotency_key
    try:
        _require_text(server_id=call.server_id, name=call.name)
        _require_text(idempotency_key="" if key is None else key)
        arguments = None if call.arguments is None else encode(call.arguments)
    except CallError as refused:
        return refused
    except (TypeError, ValueError) as why:
        return RefusedError("validation_error", f"the arguments cannot be written as JSON: {why}")
    # As the host would say, so that a test says it too.
    if key == "":
        return RefusedError("validation_error", "the idempotency key is empty")
    if arguments and not arguments.lstrip().startswith("{"):
        return RefusedError("validation_error", "the arguments must be a JSON object")
    return EncodedCall(call.server_id, call.name, arguments, key)
