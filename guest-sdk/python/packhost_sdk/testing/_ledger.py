"""What came of each idempotency key, by the rules of a host's ledger."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from .._errors import CallError, Failure, NotFoundError, RefusedError
from .._host import EncodedCall
from ._json import digest


class _Row(NamedTuple):
    arguments: str
    state: str
    answer: str | CallError


class DerivedKeys:
    """Numbers one run's identical calls that have no key.

    A call gets the lowest number that has not been answered. So a retry loop follows a
    tool's error with a new send, but meets the same write again after a lost reply.
    """

    def __init__(self) -> None:
        self._floors: dict[Hashable, int] = {}
        """For each distinct call, a number below which all are answered."""
        self._cursors: dict[Hashable, int] = {}
        """For each distinct call of this batch, the number after the last one given out."""

    def start_batch(self) -> None:
        """Identical calls within one batch are separate writes."""
        self._cursors.clear()

    def next(self, call: Hashable, is_answered: Callable[[Hashable], bool]) -> Hashable:
        """The key of the batch's next such call."""
        number = self._cursors.get(call, self._floors.get(call, 0))
        while is_answered((self, call, number)):
            number += 1
        if call not in self._cursors:
            self._floors[call] = number
        self._cursors[call] = number + 1
        return self, call, number


class Ledger:
    """The writes of all runs of one `FakeHost`."""

    def __init__(self) -> None:
        self._rows: dict[Hashable, _Row] = {}

    def key_of(self, call: EncodedCall, derived: DerivedKeys) -> Hashable:
        """An explicit key belongs to a tool, and a derived one to a run."""
        if call.idempotency_key is not None:
            return call.server_id, call.name, call.idempotency_key
        identity = (call.server_id, call.name, digest(_arguments(call)))
        return derived.next(identity, self._is_answered)

    def look_up(self, key: Hashable, call: EncodedCall) -> str | CallError | None:
        """What the call gets without being sent. `None` if it is to be sent."""
        row = self._rows.get(key)
        if row is None:
            return None
        if digest(row.arguments) != digest(_arguments(call)):
            return _mismatch(call, row)
        return None if row.state == "not_sent" else row.answer

    def settle(self, key: Hashable, call: EncodedCall, answer: str | CallError) -> None:
        """Keeps what came of a call that was to be sent."""
        # A host finds that it has no such server before it claims the key.
        if not isinstance(answer, NotFoundError):
            self._rows[key] = _Row(_arguments(call), _state_after(answer), answer)

    def _is_answered(self, key: Hashable) -> bool:
        return key in self._rows and self._rows[key].state == "answered"


def _arguments(call: EncodedCall) -> str:
    return call.arguments or "{}"


def _state_after(answer: str | CallError) -> str:
    if not isinstance(answer, Failure):
        return "answered"
    return {"none": "not_sent", "unknown": "unknown"}.get(answer.effect, "failed")


def _mismatch(call: EncodedCall, row: _Row) -> CallError:
    message = (
        f"the idempotency key `{call.idempotency_key}` was used before with other arguments; "
        "use a new key for a new operation"
        f"\n  before: {row.arguments}"
        f"\n  now:    {_arguments(call)}"
    )
    details: dict[str, object] = {"reason": "other-arguments", "effectState": row.state}
    return RefusedError("idempotency_key_mismatch", message, details=details)
