"""Runs a node under plain `pytest`, against scripted answers and with no wasm build::

host = FakeHost().on_tool("tracker", "search", text("two issues"))
assert search(host.context(), Query("outage")) == "two issues"
assert host.calls == [ToolCall("tracker", "search", {"text": "outage"})]
"""

import random
from typing import Any, Self

from ._context import Context
from ._errors import CallError, McpError, RefusedError, TransportError
from ._host import EncodedCall, EncodedEntry, Level, Outcome
from ._mcp import ToolCall
from ._raw import Raw, encode
from ._results import HealthState

__all__ = [
    "FakeHost",
    "accepted",
    "declined",
    "expired",
    "login_required",
    "rpc_error",
    "structured",
    "text",
    "tool_error",
    "unavailable",
    "unknown_outcome",
]

_USUAL_TIMEOUT_MS = 7 * 86_400_000


def text(content: str) -> dict[str, Any]:
    """A tool's result of one text block."""
    return {"content": [{"type": "text", "text": content}]}


def structured(value: object) -> dict[str, Any]:
    """A tool's result with `structuredContent`."""
    return {**text(encode(value)), "structuredContent": value}


def tool_error(message: str) -> dict[str, Any]:
    """A tool's result whose `isError` is true."""
    return {**text(message), "isError": True}


def rpc_error(code: int, message: str) -> CallError:
    """A JSON-RPC error."""
    return McpError(Raw.of({"code": code, "message": message}))


def unavailable() -> CallError:
    """The server could not be reached, and nothing happened."""
    return TransportError("upstream_unavailable", "the server is down", "none", "safe")


def login_required() -> CallError:
    """The server needs a login that nobody has made, and nothing happened."""
    return RefusedError("login_required", "the server needs a login", "none", "safe")


def unknown_outcome() -> CallError:
    """A write's reply was lost."""
    code = "ambiguous_external_outcome"
    return TransportError(code, "the reply was lost", "unknown", "reconcile-first")


def accepted() -> Outcome:
    """A person says yes to `ctx.approve`."""
    return Outcome("accepted")


def declined() -> Outcome:
    """A person says no."""
    return Outcome("declined")


def expired() -> Outcome:
    """The time limit passes, and so does that much of the clock."""
    return Outcome("expired")


class FakeHost:
    """A host that answers from a script, and records what it was asked.

    An answer is a JSON value, a `Raw` or a `CallError`. Answers are given in order, and the
    last one repeats. A request with no script fails the test.
    """

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        """The tool calls so far, with their arguments decoded."""
        self.logs: list[tuple[Level, str]] = []
        """What `ctx.log` was given."""
        self.waits: list[str] = []
        """What `ctx.approve` and `ctx.ask` have asked, and what `ctx.wait_for` has waited for."""
        self.clock_ms = 1_767_225_600_000
        """The run's clock. A sleep advances it, and does not wait."""
        self._scripts: dict[str, list[object]] = {}
        self._entries: dict[str, EncodedEntry] = {}
        self._last_version = 0
        self._random = random.Random(0)

    def context(self, settings: Any = None) -> Context[Any]:
        """What to pass to a node."""
        return Context(self, {} if settings is None else settings)

    def on_tool(self, server_id: str, name: str, *answers: object) -> Self:
        """Scripts the calls of a tool."""
        return self._script(f"the tool `{name}` of `{server_id}`", answers)

    def on_list_tools(self, server_id: str, *pages: object) -> Self:
        """Scripts the pages of a listing."""
        return self._script(f"the listing of `{server_id}`", pages)

    def on_resource(self, server_id: str, uri: str, *answers: object) -> Self:
        """Scripts the reads of a resource."""
        return self._script(f"the resource `{uri}` of `{server_id}`", answers)

    def on_health(self, server_id: str, *states: HealthState | CallError) -> Self:
        """Scripts the probes of a server."""
        return self._script(f"the health of `{server_id}`", states)

    def on_approve(self, *outcomes: Outcome) -> Self:
        """Scripts `ctx.approve`, with `accepted()`, `declined()` or `expired()`."""
        if not all(isinstance(outcome, Outcome) for outcome in outcomes):
            raise TypeError("script an approval with accepted() or declined()")
        return self._script("an approval", outcomes)

    def on_ask(self, *outcomes: object) -> Self:
        """Scripts `ctx.ask`, with answers, `declined()` or `expired()`."""
        return self._script("a question", outcomes)

    def on_signal(self, name: str, *outcomes: object) -> Self:
        """Scripts `ctx.wait_for`, with payloads or `expired()`."""
        return self._script(f"the signal `{name}`", outcomes)

    def with_state(self, values: dict[str, object]) -> Self:
        """Sets keys of the state, which every `context()` of this host shares."""
        for key, value in values.items():
            self.context().state.set(key, value)
        return self

    @property
    def state(self) -> dict[str, Any]:
        """The state's values, by key."""
        return {entry.key: entry.value for entry in self.context().state.list()}

    def _script(self, subject: str, answers: tuple[object, ...]) -> Self:
        self._scripts.setdefault(subject, []).extend(answers)
        return self

    def _take(self, subject: str) -> object:
        answers = self._scripts.get(subject)
        if not answers:
            raise AssertionError(f"the test has no answer for {subject}")
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def _outcome(self, subject: str, asked: str, timeout_ms: int | None) -> Outcome:
        self.waits.append(asked)
        outcome = self._take(subject)
        if outcome == expired():
            self.clock_ms += _USUAL_TIMEOUT_MS if timeout_ms is None else timeout_ms
        return outcome if isinstance(outcome, Outcome) else Outcome("accepted", encode(outcome))

    def _next(self, subject: str) -> str | CallError:
        answer = self._take(subject)
        return answer if isinstance(answer, CallError) else encode(answer)

    def _result(self, subject: str) -> str:
        answer = self._next(subject)
        if isinstance(answer, CallError):
            raise answer
        return answer

    # The rest is what the SDK asks of a host.

    def call_tools(self, calls: list[EncodedCall]) -> list[str | CallError]:
        for server_id, name, arguments, key in calls:
            self.calls.append(ToolCall(server_id, name, arguments and Raw(arguments).parse(), key))
        return [self._next(f"the tool `{call.name}` of `{call.server_id}`") for call in calls]

    def list_tools(self, server_id: str, cursor: str | None) -> str:
        return self._result(f"the listing of `{server_id}`")

    def read_resource(self, server_id: str, uri: str) -> str:
        return self._result(f"the resource `{uri}` of `{server_id}`")

    def server_health(self, server_id: str) -> tuple[str, str | None]:
        return Raw(self._result(f"the health of `{server_id}`")).parse(), None

    def approve(self, message: str, details: str | None, timeout_ms: int | None) -> Outcome:
        return self._outcome("an approval", message, timeout_ms)

    def ask(self, message: str, schema: str, timeout_ms: int | None) -> Outcome:
        return self._outcome("a question", message, timeout_ms)

    def wait_for(self, name: str, timeout_ms: int | None) -> Outcome:
        return self._outcome(f"the signal `{name}`", name, timeout_ms)

    def get_state(self, key: str) -> EncodedEntry | None:
        return self._entries.get(key)

    def list_state(self, prefix: str, after: str | None) -> tuple[list[EncodedEntry], bool]:
        return sorted(e for e in self._entries.values() if e.key.startswith(prefix)), False

    def compare_and_set(self, key: str, version: int, value: str | None) -> bool:
        if version != (self._entries[key].version if key in self._entries else 0):
            return False
        self._last_version += 1
        self._entries.pop(key, None)
        if value is not None:
            self._entries[key] = EncodedEntry(key, value, self._last_version)
        return True

    def run_id(self) -> str:
        return "local/test"

    def now_ms(self) -> int:
        return self.clock_ms

    def sleep_ms(self, ms: int) -> None:
        self.clock_ms += ms

    def random_bytes(self, count: int) -> bytes:
        return self._random.randbytes(count)

    def log(self, level: Level, message: str) -> None:
        self.logs.append((level, message))
