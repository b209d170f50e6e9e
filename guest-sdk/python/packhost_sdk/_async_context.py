"""What an async node can ask of its run."""

from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._async_mcp import AsyncMcp
from ._base_context import BaseContext, Settings
from ._context import Context, Duration, milliseconds
from ._host import Host

# Importing it would put asyncio into every pack.
if TYPE_CHECKING:
    from ._agenda import Agenda

T = TypeVar("T")


class AsyncContext(BaseContext[Settings]):
    """What an `async def` node gets in place of a `Context`.

    `mcp` calls, `sleep`, `approve`, `ask` and `wait_for` are awaited. `state` is not, so no
    other task comes between the read and the write of an `update`.

    A wait parks the whole run once no call is left to send, and `asyncio.timeout` cannot cut
    it short. Give it its own `timeout`.
    """

    def __init__(self, host: Host, settings: Settings, agenda: "Agenda") -> None:
        super().__init__(host, settings)
        self._blocking = Context(host, settings)
        self._agenda = agenda
        self.mcp = AsyncMcp(self._blocking.mcp, agenda)
        """Calls to MCP servers."""

    async def sleep(self, seconds: Duration) -> None:
        """Waits while other tasks go on. A long sleep of all tasks parks the run."""
        await self._agenda.sleep(milliseconds(seconds))

    async def approve(
        self, message: str, *, details: object = None, timeout: Duration | None = None
    ) -> bool:
        """Parks the run until a person says yes or no. See `Context.approve`."""
        return await self._agenda.wait(
            lambda: self._blocking.approve(message, details=details, timeout=timeout)
        )

    @overload
    async def ask(
        self, message: str, schema: type[T], *, timeout: Duration | None = None
    ) -> T | None: ...

    @overload
    async def ask(
        self, message: str, schema: dict[str, Any], *, timeout: Duration | None = None
    ) -> dict[str, Any] | None: ...

    async def ask(self, message: str, schema: Any, *, timeout: Duration | None = None) -> Any:
        """Like `approve`, for an answer. See `Context.ask`."""
        return await self._agenda.wait(lambda: self._blocking.ask(message, schema, timeout=timeout))

    async def wait_for(self, name: str, *, timeout: Duration | None = None) -> Any:
        """Like `approve`, for the payload of a signal. See `Context.wait_for`."""
        return await self._agenda.wait(lambda: self._blocking.wait_for(name, timeout=timeout))
