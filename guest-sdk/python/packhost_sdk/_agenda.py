"""What the tasks of an async node are waiting for, and the order in which the host is asked."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ._errors import CallError
from ._host import EncodedCall, Host

T = TypeVar("T")


class _Calls(NamedTuple):
    calls: list[EncodedCall]
    future: asyncio.Future[list[str | CallError]]


class _Request(NamedTuple):
    make: Callable[[], Any]
    future: asyncio.Future[Any]


class _Timer(NamedTuple):
    due_ms: int
    order: int
    ring: Callable[[], None]
    is_cancelled: Callable[[], bool]


class Agenda:
    """Holds requests and timers back until no task can go on, since the host's calls block.

    The event loop then calls `step`.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self._calls: list[_Calls] = []
        self._reads: list[_Request] = []
        self._waits: list[_Request] = []
        self._timers: list[_Timer] = []
        self._order = itertools.count()

    async def call_tools(self, calls: list[EncodedCall]) -> list[str | CallError]:
        """Makes the calls as part of the next batch."""
        entry = _Calls(calls, self._new_future())
        self._calls.append(entry)
        return await entry.future

    async def read(self, make: Callable[[], T]) -> T:
        """Makes a request that the host takes only one at a time."""
        return await self._request(self._reads, make)

    async def wait(self, make: Callable[[], T]) -> T:
        """Makes a request that parks the run."""
        return await self._request(self._waits, make)

    async def sleep(self, ms: int) -> None:
        """Returns once the host's clock has advanced by `ms`."""
        future = self._new_future()
        self.add_timer(self._host.now_ms() + ms, lambda: future.set_result(None), future.done)
        await future

    def add_timer(
        self, due_ms: int, ring: Callable[[], None], is_cancelled: Callable[[], bool]
    ) -> None:
        """Calls `ring` at a time of the host's clock. Equal times ring in the order given."""
        heapq.heappush(self._timers, _Timer(due_ms, next(self._order), ring, is_cancelled))

    def step(self, longest_sleep_ms: float = math.inf) -> bool:
        """Does the next thing that lets a task go on. `False` if there is none.

        Timers come first, so that a call whose time limit has passed is not sent. Reads come
        before tool calls, so that the calls which follow them join one batch. A wait may
        last for days, so every call leaves before it.
        """
        return (
            self._ring_due_timers()
            or _make_first(self._reads)
            or self._send_calls()
            or _make_first(self._waits)
            or self._sleep_until_next_timer(longest_sleep_ms)
        )

    def _new_future(self) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().create_future()

    async def _request(self, queue: list[_Request], make: Callable[[], T]) -> T:
        future: asyncio.Future[T] = self._new_future()
        queue.append(_Request(make, future))
        return await future

    def _next_due_ms(self) -> int | None:
        while self._timers and self._timers[0].is_cancelled():
            heapq.heappop(self._timers)
        return self._timers[0].due_ms if self._timers else None

    def _ring_due_timers(self) -> bool:
        due_ms = self._next_due_ms()
        if due_ms is None or due_ms > self._host.now_ms():
            return False
        # The clock jumps, so later timers may be due too. These may yet cancel them.
        while self._next_due_ms() == due_ms:
            heapq.heappop(self._timers).ring()
        return True

    def _send_calls(self) -> bool:
        entries = [entry for entry in self._calls if not entry.future.cancelled()]
        self._calls.clear()
        if not entries:
            return False
        batch = [call for entry in entries for call in entry.calls]
        try:
            answers = iter(self._host.call_tools(batch))
        except Exception as error:
            for entry in entries:
                entry.future.set_exception(error)
        else:
            for entry in entries:
                entry.future.set_result([next(answers) for _ in entry.calls])
        return True

    def _sleep_until_next_timer(self, longest_ms: float) -> bool:
        due_ms = self._next_due_ms()
        if due_ms is None:
            return False
        self._host.sleep_ms(int(min(due_ms - self._host.now_ms(), longest_ms)))
        return True


def _make_first(queue: list[_Request]) -> bool:
    while queue:
        make, future = queue.pop(0)
        if future.cancelled():
            continue
        try:
            future.set_result(make())
        except Exception as error:
            future.set_exception(error)
        return True
    return False
