"""What a node can ask of its run."""

import math
from datetime import timedelta
from typing import Any, TypeVar, overload

from ._base_context import BaseContext, Settings
from ._decode import decode
from ._errors import ExpiredError
from ._host import Host, Outcome
from ._host import Level as Level
from ._mcp import Mcp
from ._raw import Raw, encode
from ._schema import schema_of

T = TypeVar("T")
Duration = float | timedelta
"""A number is of seconds."""


class Context(BaseContext[Settings]):
    """The run that a node serves. A resumed run sees the same clock, bytes and answers again.

    Annotate it as `Context[YourSettings]` to declare the pack's settings. `time`, `datetime`,
    `random` and `uuid` repeat themselves too, and `print` reaches the run's log.
    """

    def __init__(self, host: Host, settings: Settings) -> None:
        super().__init__(host, settings)
        self.mcp = Mcp(host)
        """Calls to MCP servers."""

    def sleep(self, seconds: Duration) -> None:
        """Waits, without using the run's CPU time. A long sleep parks the run."""
        self._host.sleep_ms(milliseconds(seconds))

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


def milliseconds(duration: Duration) -> int:
    """A duration as the host takes it, rounded up."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return min(max(0, math.ceil(round(seconds * 1000, 6))), 2**63)


def _time_limit(timeout: Duration | None) -> int | None:
    return None if timeout is None else milliseconds(timeout)


def _accepted(outcome: Outcome, if_expired: str) -> Raw | None:
    if outcome.state == "expired":
        raise ExpiredError(f"{if_expired} within the time limit")
    return Raw(outcome.content) if outcome.state == "accepted" else None
