"""Tool calls on their way to the host, and their answers on the way back."""

from collections.abc import Iterable
from typing import NamedTuple

from ._errors import CallError, RefusedError
from ._host import EncodedCall
from ._raw import encode, escape_surrogates
from ._results import ToolResult


class ToolCall(NamedTuple):
    """One call of a fan-out. A plain tuple `(server_id, name, arguments)` will do too."""

    server_id: str
    name: str
    arguments: object = None
    idempotency_key: str | None = None


class Batch:
    """Several calls, of which those that cannot be handed to the host are refused."""

    def __init__(self, calls: Iterable[ToolCall | tuple[str, str, object]]) -> None:
        self._checked = [_encoded(ToolCall(*call)) for call in calls]
        self.sendable = [call for call in self._checked if isinstance(call, EncodedCall)]

    def answers(self, from_host: list[str | CallError]) -> list[ToolResult | CallError]:
        """The answer of every call, given those of the sendable ones."""
        sent = iter(from_host)
        answers = [call if isinstance(call, CallError) else next(sent) for call in self._checked]
        return [ToolResult(answer) if isinstance(answer, str) else answer for answer in answers]


def result_of(answer: ToolResult | CallError) -> ToolResult:
    """Raises a rejection."""
    if isinstance(answer, CallError):
        raise answer
    return answer


def result_unless_used(answer: ToolResult | CallError) -> ToolResult | None:
    """Raises a rejection, unless it says that the key's write was made."""
    if isinstance(answer, CallError) and answer.key_was_used:
        return None
    return result_of(answer)


def require_key(key: str | None) -> None:
    """With no key, nothing would ever be skipped."""
    if key is None:
        raise RefusedError("validation_error", "`call_tool_unless_used` needs an `idempotency_key`")


def require_text(**fields: object) -> None:
    """Anything else would abort the interpreter on its way to the host."""
    for name, value in fields.items():
        if not isinstance(value, str) or escape_surrogates(value) != value:
            raise RefusedError("validation_error", f"`{name}` must be a string, not {value!r}")


def _encoded(call: ToolCall) -> EncodedCall | CallError:
    key = call.idempotency_key
    try:
        require_text(server_id=call.server_id, name=call.name)
        require_text(idempotency_key="" if key is None else key)
        arguments = None if call.arguments is None else encode(call.arguments)
    except CallError as refused:
        return refused
    except (TypeError, ValueError, RecursionError) as why:
        return RefusedError("validation_error", f"the arguments cannot be written as JSON: {why}")
    # As the host would say, so that a test says it too.
    if key == "":
        return RefusedError("validation_error", "the idempotency key is empty")
    if arguments and not arguments.lstrip().startswith("{"):
        return RefusedError("validation_error", "the arguments must be a JSON object")
    return EncodedCall(call.server_id, call.name, arguments, key)
