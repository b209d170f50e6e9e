"""Runs a node on a `HostLoop`. Only a pack that uses asyncio imports this."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from ._async_context import AsyncContext
from ._errors import Failure
from ._host import Host
from ._loop import HostLoop, describe


def run_node(
    function: Callable[[AsyncContext[Any], Any], Awaitable[Any]],
    host: Host,
    settings: Any,
    given: Any,
) -> Any:
    """Runs an async node to its end, and then cancels the tasks that it left."""
    loop = HostLoop(host)

    async def main() -> Any:
        output = await function(AsyncContext(host, settings, loop.agenda), given)
        unfinished = len(asyncio.all_tasks()) - 1
        if unfinished:
            message = f"the node returned before {unfinished} of its tasks, which are cancelled"
            host.log("warn", message)
        return output

    try:
        with host_loops(host), asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(main())
    except ExceptionGroup as group:
        # A `TaskGroup` wraps errors, which would hide their codes from the node's caller.
        errors = sorted(_leaves(group), key=_has_known_effect)
    for other in errors[1:]:
        host.log("error", f"another task failed too: {describe(other)}")
    raise errors[0]


@contextlib.contextmanager
def host_loops(host: Host) -> Iterator[None]:
    """Meanwhile no other loop counts as running, and `asyncio.run` gets a `HostLoop`."""
    events: Any = asyncio.events
    outer_loop = events._get_running_loop()
    usual_factory = events.new_event_loop
    events._set_running_loop(None)
    events.new_event_loop = lambda: HostLoop(host)
    try:
        yield
    finally:
        events.new_event_loop = usual_factory
        events._set_running_loop(outer_loop)


def _leaves(error: Exception) -> list[Exception]:
    if isinstance(error, ExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _has_known_effect(error: Exception) -> bool:
    """A write that may have happened matters more than an error that is safe to retry."""
    return not (isinstance(error, Failure) and error.effect == "unknown")
