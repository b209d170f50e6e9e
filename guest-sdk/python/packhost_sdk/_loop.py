"""An asyncio event loop that has the host's clock, and no threads, sockets or selector."""

import asyncio
import math
import os
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from ._agenda import Agenda
from ._context import milliseconds
from ._host import Host

# A task that polls with `sleep(0)` is always ready, and would hold back what it polls for.
_MAX_BUSY_TURNS = 10_000
_BUSY_SLEEP_MS = 100


class _Task(asyncio.Task[Any]):
    """asyncio keeps tasks in sets, whose order would otherwise depend on addresses."""

    def __init__(self, number: int, coroutine: Any, **options: Any) -> None:
        self._number = number
        super().__init__(coroutine, **options)

    def __hash__(self) -> int:
        return self._number


class HostLoop(asyncio.BaseEventLoop):
    """Runs tasks in a fixed order, and takes a step of its agenda when none can go on."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.agenda = Agenda(host)
        self._host = host
        self._start_ms = host.now_ms()
        self._busy_turns = 0
        self._task_count = 0
        self._failed: list[asyncio.Task[Any]] = []
        # Between turns, the base class calls its selector's `select`.
        self._selector = self

    def select(self, timeout: float | None) -> list[Any]:
        """`timeout` is 0 while a task is ready. There are never any events."""
        if timeout == 0:
            self._busy_turns += 1
            if self._busy_turns % _MAX_BUSY_TURNS == 0:
                self.agenda.step(_BUSY_SLEEP_MS)
            return []
        self._busy_turns = 0
        if not self.agenda.step():
            places = sorted(filter(None, {_place(task) for task in asyncio.all_tasks(self)}))
            where = f" (at {', '.join(places)})" if places else ""
            raise RuntimeError(
                f"the node would wait for ever{where}: every task awaits a future, "
                "event, lock or queue, and no call or sleep is left that could settle it"
            )
        return []

    def time(self) -> float:
        # Seconds since the epoch would be too large for a float to add milliseconds exactly.
        return (self._host.now_ms() - self._start_ms) / 1000

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Any = None
    ) -> asyncio.TimerHandle:
        handle = asyncio.TimerHandle(when, callback, args, self, context)

        def ring() -> None:
            self._ready.append(handle)  # type: ignore[attr-defined]

        if when != math.inf:
            due_ms = self._start_ms + milliseconds(round(max(when, 0), 6))
            self.agenda.add_timer(due_ms, ring, handle.cancelled)
        return handle

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        self._task_count += 1
        task = _Task(self._task_count, coro, loop=self, **options)
        task.add_done_callback(self._keep_if_failed)
        return task

    def close(self) -> None:
        # asyncio reports these only when a task is collected, which in a pack may be never.
        for task in filter(_has_unseen_error, self._failed):
            message = "a task failed, and nothing awaited it"
            self.call_exception_handler({"message": message, "exception": task.exception()})
        self._failed.clear()
        super().close()

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        cause = "" if error is None else f": {describe(error)}"
        self._host.log("error", f"{context.get('message')}{cause}")

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> NoReturn:  # type: ignore[override]
        raise RuntimeError("a pack has no threads; call the function directly")

    def _refuse_io(self, *args: Any, **options: Any) -> NoReturn:
        raise RuntimeError("a pack has no sockets or processes; reach a server with `ctx.mcp`")

    getaddrinfo = create_connection = create_server = _refuse_io
    subprocess_exec = subprocess_shell = _refuse_io

    def _keep_if_failed(self, task: asyncio.Task[Any]) -> None:
        if _has_unseen_error(task):
            self._failed.append(task)

    def _process_events(self, events: list[Any]) -> None:
        """The base class calls this with what `select` gave."""

    def _write_to_self(self) -> None:
        """The base class calls this to wake a selector from another thread."""


def describe(error: BaseException) -> str:
    """An error in one line, with the innermost place outside asyncio and the SDK."""
    place = ""
    trace = error.__traceback__
    while trace:
        if _is_authors(trace.tb_frame):
            place = f" (at {_line(trace.tb_frame, trace.tb_lineno)})"
        trace = trace.tb_next
    return f"{type(error).__name__}: {error}{place}"


def _has_unseen_error(task: asyncio.Task[Any]) -> bool:
    # `task.exception()` would itself count as seeing it.
    return task._log_traceback


def _place(task: asyncio.Task[Any]) -> str | None:
    """The innermost line of the author's at which a task waits."""
    place = None
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        if _is_authors(frame):
            place = _line(frame, frame.f_lineno)
        awaited = awaited.cr_await
    return place


def _is_authors(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in ("asyncio", "packhost_sdk")


def _line(frame: FrameType, number: int) -> str:
    return f"{os.path.basename(frame.f_code.co_filename)}:{number}"
