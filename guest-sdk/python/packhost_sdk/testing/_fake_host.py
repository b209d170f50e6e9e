"""The host that a test gives a node."""

import contextlib
import os
import random
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar, cast, overload

from .._async_context import AsyncContext
from .._batch import ToolCall
from .._context import Context
from .._decode import decode
from .._errors import CallError
from .._host import EncodedCall, EncodedEntry, Host, Level, Outcome
from .._node import Node
from .._raw import Raw, encode
from .._results import HealthState
from . import _requests as requests
from . import _rules as rules
from ._answers import expired
from ._fake_state import FakeState
from ._ledger import DerivedKeys, Ledger
from ._recording import Recorded, Recording
from ._requests import Request
from ._run_file import read_run

T = TypeVar("T")

_USUAL_TIMEOUT_MS = 7 * 86_400_000


class FakeHost:
    """A host that answers from a script, and records what it was asked.

    An answer is a JSON value, a `Raw` or a `CallError`. Answers are given in order, and the
    last one repeats. A request with no script fails the test.

    It refuses what a host refuses, and treats every tool as a write: a repeated key gets its
    first answer, other arguments are a mismatch, and an unknown write stays unknown.
    """

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        """The tool calls so far, with their arguments decoded."""
        self.sent: list[ToolCall] = []
        """Those of `calls` that reached the pretended server."""
        self.logs: list[tuple[Level, str]] = []
        """What `ctx.log` was given."""
        self.waits: list[str] = []
        """What `ctx.approve` and `ctx.ask` have asked, and what `ctx.wait_for` has waited for."""
        self.clock_ms = 1_767_225_600_000
        """The run's clock. A sleep advances it, and does not wait."""
        self._scripts: dict[str, list[object]] = {}
        self._random = random.Random(0)
        self._ledger = Ledger()
        self._recording = Recording([])
        self._state = FakeState(self._recording, self._replay)
        self._input: Raw | None = None
        self._recorded_run_id: str | None = None
        self._run_count = 0
        self._current = _Run(self, "local/test")

    @classmethod
    def from_run(cls, path: str | os.PathLike[str]) -> Self:
        """A host that replays a file written by `packhost runs RUN --json > FILE`.

        It has the run's input, id and clock, and gives each recorded answer once, to an equal
        request. Other requests go to the scripts, and to a state that holds what the run
        read. Settings and random bytes are not recorded.
        """
        run = read_run(path)
        host = cls()
        host.clock_ms = run.started_ms
        host._input = run.input
        host._recorded_run_id = run.run_id
        host._current = _Run(host, run.run_id)
        host._recording = Recording(run.steps)
        host._state = FakeState(host._recording, host._replay)
        return host

    @property
    def input(self) -> Raw:
        """The recorded run's input, which `run` takes as it is."""
        if self._input is None:
            raise ValueError("only a host from `FakeHost.from_run` has an input")
        return self._input

    def input_as(self, kind: type[T]) -> T:
        """The recorded run's input, as a type that a node can take."""
        return cast(T, decode(kind, self.input, "input"))

    def context(self, settings: Any = None) -> Context[Any]:
        """What to pass to a node. Each is a new run, with the same keys and state."""
        return Context(self._new_run(), {} if settings is None else settings)

    def async_context(self, settings: Any = None) -> AsyncContext[Any]:
        """Like `context`, for an async node on a loop of the test's own.

        There `asyncio.sleep` and `asyncio.timeout` use real time. With `run` they do not.
        """
        # Only tests that use asyncio pay for its import.
        from ._guest_agenda import GuestAgenda

        run = self._new_run()
        return AsyncContext(run, {} if settings is None else settings, GuestAgenda(run))

    @overload
    def run(
        self, node: Callable[[Any, Any], Awaitable[T]], input: object, settings: object = None
    ) -> T: ...

    @overload
    def run(self, node: Callable[[Any, Any], T], input: object, settings: object = None) -> T: ...

    def run(self, node: Any, input: object, settings: object = None) -> Any:
        """Runs a sync or async node as its pack would, in a new run, and gives what it returns.

        The input and settings go through JSON, so each may be the node's own type, plain
        values or a `Raw`.
        """
        settings_text = encode({} if settings is None else settings)
        output = Node(node.__name__, node).run(self._new_run(), encode(input), settings_text)
        # An output with no JSON form would fail the run.
        encode(output)
        return output

    def on_tool(self, server_id: str, name: str, *answers: object) -> Self:
        """Scripts the calls of a tool.

        An answer may also be a function that takes the decoded arguments and gives an answer.
        A call that is refused, or gets its key's stored answer, uses none up.
        """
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
            self._state.put(key, encode(value))
        return self

    @property
    def state(self) -> dict[str, Any]:
        """The state's values, by key."""
        return {entry.key: Raw(entry.value).parse() for entry in self._state.entries()}

    def _new_run(self) -> Host:
        self._run_count += 1
        numbered = "local/test" if self._run_count == 1 else f"local/test-{self._run_count}"
        return cast(Host, _Run(self, self._recorded_run_id or numbered))

    def _script(self, subject: str, answers: tuple[object, ...]) -> Self:
        self._scripts.setdefault(subject, []).extend(answers)
        return self

    def _take(self, subject: str, request: Request) -> object:
        answers = self._scripts.get(subject)
        if not answers:
            contrast = "" if self._input is None else self._recording.contrast(request)
            raise AssertionError(f"the test has no answer for {subject}{contrast}")
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def _replay(self, recorded: Recorded) -> str | CallError:
        recorded.is_used = True
        self.clock_ms = max(self.clock_ms, recorded.ended_ms)
        return recorded.answer

    def _result(self, subject: str, request: Request) -> Raw:
        recorded = self._recording.find(request)
        answer = self._replay(recorded) if recorded else self._take(subject, request)
        if isinstance(answer, CallError):
            raise answer
        return Raw(cast(str, answer)) if recorded else Raw.of(answer)

    def _outcome(self, subject: str, asked: str, request: Request) -> Outcome:
        self.waits.append(asked)
        if self._recording.find(request):
            result = self._result(subject, request)
            content = result.members().get("accepted")
            return Outcome("accepted", content.raw) if content else Outcome(result.parse())
        outcome = self._take(subject, request)
        if isinstance(outcome, CallError):
            raise outcome
        if outcome == expired():
            self.clock_ms += request.fields.get("timeoutMs", _USUAL_TIMEOUT_MS)
        return outcome if isinstance(outcome, Outcome) else Outcome("accepted", encode(outcome))

    def _call_tool(self, call: EncodedCall, derived: DerivedKeys) -> str | CallError:
        try:
            rules.check_call(call)
        except CallError as refusal:
            return refusal
        key = self._ledger.key_of(call, derived)
        stored = self._ledger.look_up(key, call)
        if recorded := self._recording.find(requests.call_tool(call)):
            answer = self._replay(recorded)
            if stored is not None or recorded.was_refused:
                return answer
            self.sent.append(_decoded(call))
        elif stored is not None:
            return stored
        else:
            self.sent.append(_decoded(call))
            answer = self._scripted_answer(call)
        self._ledger.settle(key, call, answer)
        return answer

    def _scripted_answer(self, call: EncodedCall) -> str | CallError:
        subject = f"the tool `{call.name}` of `{call.server_id}`"
        answer = self._take(subject, requests.call_tool(call))
        if callable(answer):
            try:
                answer = answer(_decoded(call).arguments or {})
            except CallError as rejection:
                return rejection
        return answer if isinstance(answer, CallError) else encode(answer)

    # The rest is what the SDK asks of a host.

    def call_tools(self, calls: list[EncodedCall]) -> list[str | CallError]:
        self.calls.extend(map(_decoded, calls))
        derived = self._current.derived_keys
        derived.start_batch()
        return [self._call_tool(call, derived) for call in calls]

    def list_tools(self, server_id: str, cursor: str | None) -> str:
        request = requests.of("listTools", serverId=server_id, cursor=cursor)
        return self._result(f"the listing of `{server_id}`", request).raw

    def read_resource(self, server_id: str, uri: str) -> str:
        request = requests.of("readResource", serverId=server_id, uri=uri)
        return self._result(f"the resource `{uri}` of `{server_id}`", request).raw

    def server_health(self, server_id: str) -> tuple[str, str | None]:
        request = requests.of("serverHealth", serverId=server_id)
        health = self._result(f"the health of `{server_id}`", request)
        # A script has only the state, and a recording has an object.
        discover = health.member("discover")
        return health.get("state") or health.parse(), discover.raw if discover else None

    def approve(self, message: str, details: str | None, timeout_ms: int | None) -> Outcome:
        rules.check_message(message)
        rules.check_payload("`details`", details)
        request = requests.of("approval", message=message, details=details, timeoutMs=timeout_ms)
        return self._outcome("an approval", message, request)

    def ask(self, message: str, schema: str, timeout_ms: int | None) -> Outcome:
        rules.check_message(message)
        rules.check_payload("the schema", schema)
        request = requests.of("answer", message=message, schema=schema, timeoutMs=timeout_ms)
        return self._outcome("a question", message, request)

    def wait_for(self, name: str, timeout_ms: int | None) -> Outcome:
        rules.check_signal_name(name)
        request = requests.of("signal", name=name, timeoutMs=timeout_ms)
        return self._outcome(f"the signal `{name}`", name, request)

    def get_state(self, key: str) -> EncodedEntry | None:
        return self._state.get(key)

    def list_state(self, prefix: str, after: str | None) -> tuple[list[EncodedEntry], bool]:
        return self._state.page(prefix, after)

    def compare_and_set(self, key: str, version: int, value: str | None) -> bool:
        return self._state.compare_and_set(key, version, value)

    def run_id(self) -> str:
        return self._current.id

    def now_ms(self) -> int:
        return self.clock_ms

    def sleep_ms(self, ms: int) -> None:
        self.clock_ms += ms
        if recorded := self._recording.find(requests.of("sleep", ms=ms)):
            self._replay(recorded)

    def random_bytes(self, count: int) -> bytes:
        return self._random.randbytes(count)

    def log(self, level: Level, message: str) -> None:
        self.logs.append((level, message))


class _Run:
    """The host as one context sees it. A test may use several contexts in turns."""

    def __init__(self, host: FakeHost, run_id: str) -> None:
        self.id = run_id
        self.derived_keys = DerivedKeys()
        self._host = host

    def __getattr__(self, name: str) -> Any:
        self._host._current = self
        return getattr(self._host, name)


def _decoded(call: EncodedCall) -> ToolCall:
    """Arguments that Python cannot decode stay a `Raw`."""
    arguments = None if call.arguments is None else Raw(call.arguments)
    with contextlib.suppress(ValueError, RecursionError):
        arguments = arguments and arguments.parse()
    return ToolCall(call.server_id, call.name, arguments, call.idempotency_key)
