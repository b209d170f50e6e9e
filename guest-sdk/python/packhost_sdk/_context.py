"""What a node can ask of its run."""

import math
import operator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args, overload

from ._decode import decode
from ._errors import ExpiredError
from ._host import Host, Outcome
from ._host import Level as Level
from ._mcp import Mcp
from ._raw import Raw, encode
from ._schema import schema_of
from ._state import State

T = TypeVar("T")
Duration = float | timedelta
"""A number is of seconds."""

if TYPE_CHECKING:
    # A default lets a bare `Context` pass a strict check; Python itself has those from 3.13.
    from typing_extensions import TypeVar as TypeVarWithDefault

    Settings = TypeVarWithDefault("Settings", default=Any)
else:
    Settings = TypeVar("Settings")


class Context(Generic[Settings]):
    """The run that a node serves. A resumed run sees the same clock, bytes and answers again.

    Annotate it as `Context[YourSettings]` to declare the pack's settings. `time`, `datetime`,
    `random` and `uuid` repeat themselves too, and `print` reaches the run's log.
    """

    def __init__(self, host: Host, settings: Settings) -> None:
        self._host = host
        self.mcp = Mcp(host)
        """Calls to MCP servers."""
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

    def sleep(self, seconds: Duration) -> None:
        """Waits, without using the run's CPU time. A long sleep parks the run."""
        self._host.sleep_ms(_milliseconds(seconds))

    def approve(
        self, message: str, *, details: object = None, timeout: Duration | None = None
    ) -> bool:
        """Parks the run until a person says yes or no.

        They are shown the message and `details` as the pack's own words. After `timeout`,
        which is 7 days by default, it raises an `ExpiredError`.
        """
        shown = None if details is None else encode(details)
        outcome = self._host.approve(message, shown, _time_limit(timeout))
        return _accepted(outcome, "nobody decided") is not None

    @overload
    def ask(
        self, message: str, schema: type[T], *, timeout: Duration | None = None
    ) -> T | None: ...

    @overload
    def ask(
        self, message: str, schema: dict[str, Any], *, timeout: Duration | None = None
    ) -> dict[str, Any] | None: ...

    def ask(self, message: str, schema: Any, *, timeout: Duration | None = None) -> Any:
        """Like `approve`, for an answer, which is `None` if the person declines.

        `schema` is a dataclass, a `TypedDict` or a JSON Schema.
        """
        is_json = isinstance(schema, dict)
        text = encode(schema if is_json else schema_of(schema))
        answer = _accepted(self._host.ask(message, text, _time_limit(timeout)), "nobody answered")
        if answer is None:
            return None
        return answer.parse() if is_json else decode(schema, answer, "the answer")

    def wait_for(self, name: str, *, timeout: Duration | None = None) -> Any:
        """Like `approve`, for the payload of the run's next signal of this name.

        The signal may have come already. It gives `None` if a person ends the wait instead.
        """
        outcome = self._host.wait_for(name, _time_limit(timeout))
        payload = _accepted(outcome, f"the signal `{name}` did not come")
        return None if payload is None else payload.parse()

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


def _milliseconds(duration: Duration) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return min(max(0, math.ceil(round(seconds * 1000, 6))), 2**63)


def _time_limit(timeout: Duration | None) -> int | None:
    return None if timeout is None else _milliseconds(timeout)


def _accepted(outcome: Outcome, if_expired: str) -> Raw | None:
    if outcome.state == "expired":
        raise ExpiredError(f"{if_expired} within the time limit")
    return Raw(outcome.content) if outcome.state == "accepted" else None
