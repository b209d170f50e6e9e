"""Why a call has no result, and why a node failed."""

from typing import Literal

from ._raw import Raw

Effect = Literal["none", "not-applied", "applied", "unknown"]
"""What a failed call did to the world outside."""

Retry = Literal["safe", "never", "reconcile-first"]
"""Whether to make a failed call again."""


class NodeError(Exception):
    """Fails the node with a code of your own. Any other exception fails it as `node_failed`."""

    def __init__(self, code: str, message: str, details: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details


class CallError(NodeError):
    """A call has no result. A tool's own failure is not one: it is a result with `is_error`."""

    details: dict[str, object]

    def __init__(self, code: str, message: str, details: dict[str, object]) -> None:
        super().__init__(code, message, {**details, "service": "mcp"})

    @property
    def key_was_used(self) -> bool:
        """Whether the call was refused because the write of its key has been made already."""
        if self.code == "idempotency_key_mismatch":
            return self.details.get("effectState") == "answered"
        return self.code == "idempotency_key_expired"


class NotFoundError(CallError):
    """The server is not configured, or not granted."""

    def __init__(self, server_id: str) -> None:
        message = f"no MCP server `{server_id}` is configured and granted"
        super().__init__("not_found", message, {"serverId": server_id})
        self.server_id = server_id


class McpError(CallError):
    """The server answered with a JSON-RPC error, which `error` holds unaltered."""

    def __init__(self, error: Raw) -> None:
        message = f"the MCP server answered with an error: {error.get('message', '')}"
        super().__init__("mcp_error", message, {"error": error})
        self.error = error


class Failure(CallError):
    """A failure that the host decided on.

    `details` has `reason`, and `httpStatus`, `retryAfterMs`, `effectId` and `effectState`
    where known.
    """

    def __init__(
        self,
        code: str,
        message: str,
        effect: Effect = "none",
        retry: Retry = "never",
        details: dict[str, object] | None = None,
    ) -> None:
        super().__init__(code, message, {**(details or {}), "effect": effect, "retry": retry})
        self.effect = effect
        self.retry = retry


class TransportError(Failure):
    """No usable answer came."""


class RefusedError(Failure):
    """The call was malformed, or broke a rule that the operator set."""


class ExpiredError(NodeError):
    """The time limit of `ctx.approve`, `ctx.ask` or `ctx.wait_for` has passed."""

    def __init__(self, message: str) -> None:
        super().__init__("wait_expired", message)
