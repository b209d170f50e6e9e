"""All that a node can reach: the real host in a component, or a scripted one in a test."""

from typing import Literal, NamedTuple, Protocol

from ._errors import CallError

Level = Literal["debug", "info", "warn", "error"]
"""How much a log line matters."""


class EncodedCall(NamedTuple):
    """A tool call whose arguments are JSON text."""

    server_id: str
    name: str
    arguments: str | None
    idempotency_key: str | None


class EncodedEntry(NamedTuple):
    """A key of the state, whose value is JSON text."""

    key: str
    value: str
    version: int


class Outcome(NamedTuple):
    """How a wait ended, with the JSON text that was accepted."""

    state: Literal["accepted", "declined", "expired"]
    content: str = "null"


class Host(Protocol):
    """The pack's imports. Results are JSON text, and rejections are raised."""

    def call_tools(self, calls: list[EncodedCall]) -> list[str | CallError]: ...
    def list_tools(self, server_id: str, cursor: str | None) -> str: ...
    def read_resource(self, server_id: str, uri: str) -> str: ...
    def server_health(self, server_id: str) -> tuple[str, str | None]: ...
    def approve(self, message: str, details: str | None, timeout_ms: int | None) -> Outcome: ...
    def ask(self, message: str, schema: str, timeout_ms: int | None) -> Outcome: ...
    def wait_for(self, name: str, timeout_ms: int | None) -> Outcome: ...
    def get_state(self, key: str) -> EncodedEntry | None: ...
    def list_state(self, prefix: str, after: str | None) -> tuple[list[EncodedEntry], bool]: ...
    def compare_and_set(self, key: str, version: int, value: str | None) -> bool: ...
    def run_id(self) -> str: ...
    def now_ms(self) -> int: ...
    def sleep_ms(self, ms: int) -> None: ...
    def random_bytes(self, count: int) -> bytes: ...
    def log(self, level: Level, message: str) -> None: ...
