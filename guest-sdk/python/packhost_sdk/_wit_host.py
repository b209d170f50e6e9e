"""The real host. Only a component imports this, since its builder makes `wit_world`."""

from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import batch, context, interrupts, mcp, state

from ._errors import CallError, McpError, NotFoundError, RefusedError, TransportError
from ._host import EncodedCall, EncodedEntry, Level, Outcome
from ._raw import Raw, escape_surrogates


def _word(member: Any) -> Any:
    return member.name.lower().replace("_", "-")


def _rejection(error: Any) -> CallError:
    found = error.value
    if isinstance(error, mcp.CallError_NotFound):
        return NotFoundError(found)
    if isinstance(error, mcp.CallError_Mcp):
        return McpError(Raw(found))
    kind = TransportError if isinstance(error, mcp.CallError_Transport) else RefusedError
    details = Raw(found.details or "{}").parse()
    return kind(found.code, found.message, _word(found.effect), _word(found.retry), details)


def _ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Err as error:
        raise _rejection(error.value) from None


def _text(given: object) -> str:
    """Anything else would trap in the bindings, with no line of the author's."""
    if not isinstance(given, str):
        raise RefusedError("validation_error", f"{given!r} is not a string")
    return escape_surrogates(given)


def _outcome(outcome: Any) -> Outcome:
    if isinstance(outcome, interrupts.Outcome_Accepted):
        return Outcome("accepted", outcome.value)
    return Outcome("declined" if isinstance(outcome, interrupts.Outcome_Declined) else "expired")


def _entry(entry: Any) -> EncodedEntry:
    return EncodedEntry(entry.key, entry.value, entry.version)


class WitHost:
    """A `Host` whose methods are the component's imports."""

    run_id = staticmethod(context.run_id)
    now_ms = staticmethod(context.now_ms)
    sleep_ms = staticmethod(context.sleep_ms)
    random_bytes = staticmethod(context.random_bytes)

    def call_tools(self, calls: list[EncodedCall]) -> list[str | CallError]:
        answers = batch.call_tools([mcp.ToolCall(*call) for call in calls])
        return [_rejection(a.value) if isinstance(a, Err) else a.value for a in answers]

    def list_tools(self, server_id: str, cursor: str | None) -> str:
        return str(_ask(mcp.list_tools, server_id, cursor))

    def read_resource(self, server_id: str, uri: str) -> str:
        return str(_ask(mcp.read_resource, server_id, uri))

    def server_health(self, server_id: str) -> tuple[str, str | None]:
        health = _ask(mcp.server_health, server_id)
        return _word(health.state), health.discover

    def approve(self, message: str, details: str | None, timeout_ms: int | None) -> Outcome:
        return _outcome(_ask(interrupts.approve, _text(message), details, timeout_ms))

    def ask(self, message: str, schema: str, timeout_ms: int | None) -> Outcome:
        return _outcome(_ask(interrupts.ask, _text(message), schema, timeout_ms))

    def wait_for(self, name: str, timeout_ms: int | None) -> Outcome:
        return _outcome(_ask(interrupts.wait_for, _text(name), timeout_ms))

    def get_state(self, key: str) -> EncodedEntry | None:
        found = _ask(state.get, _text(key))
        return None if found is None else _entry(found)

    def list_state(self, prefix: str, after: str | None) -> tuple[list[EncodedEntry], bool]:
        page = _ask(state.list_entries, _text(prefix), after)
        return [_entry(entry) for entry in page.entries], page.has_more

    def compare_and_set(self, key: str, version: int, value: str | None) -> bool:
        if not isinstance(version, int) or version not in range(2**64):
            raise RefusedError("validation_error", "`version` must be an entry's, or 0")
        return _ask(state.compare_and_set, _text(key), version, value) is not None

    def log(self, level: Level, message: str) -> None:
        context.log(context.Level[level.upper()], escape_surrogates(message))
