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


class Host(Protocol):
    """The pack's imports. Results are JSON text, and rejections are raised."""

    def call_tools(self, calls: list[EncodedCall]) -> list[str | CallError]: ...
    def list_tools(self, server_id: str, cursor: str | None) -> str: ...
    def read_resource(self, server_id: str, uri: str) -> str: ...
    def server_health(self, server_id: str) -> tuple[str, str | None]: ...
    def run_id(self) -> str: ...
    def now_ms(self) -> int: ...
    def sleep_ms(self, ms: int) -> None: ...
    def random_bytes(self, count: int) -> bytes: ...
    def log(self, level: Level, message: str) -> None: ...
