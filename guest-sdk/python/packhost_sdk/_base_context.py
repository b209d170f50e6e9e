"""The part of a node's context that is the same for sync and async nodes."""

import operator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args

from ._host import Host, Level
from ._state import State

if TYPE_CHECKING:
    # A default lets a bare `Context` pass a strict check; Python itself has those from 3.13.
    from typing_extensions import TypeVar as TypeVarWithDefault

    Settings = TypeVarWithDefault("Settings", default=Any)
else:
    Settings = TypeVar("Settings")


class BaseContext(Generic[Settings]):
    """All that never waits."""

    def __init__(self, host: Host, settings: Settings) -> None:
        self._host = host
        self.state = State(host)
        """What the pack keeps from one run to the next."""
        self.settings = settings
        """What the operator wrote under `[settings."<pack name>"]`."""

    @property
    def run_id(self) -> str:
        """The run's id."""
        return self._host.run_id()

    def now_ms(self) -> int:
        """Milliseconds since the Unix epoch. Advances only across MCP calls and sleeps."""
        return self._host.now_ms()

    def random_bytes(self, count: int) -> bytes:
        """Unpredictable bytes, at most 16 MiB at a time."""
        if operator.index(count) not in range(2**32):
            raise ValueError(f"{count} is not a count of bytes")
        return self._host.random_bytes(count)

    def log(self, message: object, level: Level = "info") -> None:
        """Adds a line to the run's log."""
        if level not in get_args(Level):
            raise ValueError(f"a log level is one of {get_args(Level)}")
        self._host.log(level, str(message))
