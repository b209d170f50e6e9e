"""Lets an async node run on an event loop of the test's own."""

import asyncio
from typing import Any

from .._agenda import Agenda
from .._host import Host

# The test may have a task that is always ready.
_MAX_BUSY_TURNS = 1000


class GuestAgenda(Agenda):
    """Takes its own steps, since an ordinary loop does not say when no task can go on."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._watched: asyncio.AbstractEventLoop | None = None

    def _new_future(self) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        if self._watched is not loop:
            self._watched = loop
            loop.call_soon(self._step_when_idle, loop, 0)
        return loop.create_future()

    def _step_when_idle(self, loop: asyncio.AbstractEventLoop, turns: int) -> None:
        if getattr(loop, "_ready", True) and turns < _MAX_BUSY_TURNS:
            loop.call_soon(self._step_when_idle, loop, turns + 1)
        elif self.step():
            loop.call_soon(self._step_when_idle, loop, 0)
        else:
            self._watched = None
