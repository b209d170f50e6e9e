"""Views of what servers answer. Each holds the server's own text, and is written as that."""

from typing import Any, Literal, Self, TypeVar, cast

from ._decode import decode
from ._errors import NodeError
from ._raw import Raw

T = TypeVar("T")

HealthState = Literal["reachable", "unreachable", "incompatible"]
"""Whether a server can be used."""


def _elements(parent: Raw, name: str) -> list[Raw]:
    found = parent.member(name)
    return found.elements() if found else []


def _joined_text(parent: Raw, name: str) -> str:
    texts = (part.get("text") for part in _elements(parent, name))
    return "\n".join(text for text in texts if isinstance(text, str))


class ToolResult(Raw):
    """A `CallToolResult`."""

    @property
    def is_error(self) -> bool:
        """Whether the tool reported a failure: `isError` is exactly `true`."""
        return self.member("isError") == Raw("true")

    @property
    def content(self) -> list[Any]:
        """The content blocks."""
        return [block.parse() for block in _elements(self, "content")]

    @property
    def text(self) -> str:
        """The text blocks, joined by line breaks."""
        return _joined_text(self, "content")

    @property
    def structured(self) -> Any:
        """`structuredContent`, or `None`."""
        return self.get("structuredContent")

    def structured_as(self, kind: type[T]) -> T:
        """Reads `structuredContent` into a dataclass, or any type that a node can take."""
        found = self.member("structuredContent") or Raw("null")
        return cast(T, decode(kind, found, "structuredContent"))

    def raise_for_status(self) -> Self:
        """Raises the error `tool_error` if the tool reported a failure."""
        if self.is_error:
            raise NodeError("tool_error", self.text, {"result": self})
        return self


class Tool(Raw):
    """A tool, as its server lists it."""

    @property
    def name(self) -> str:
        """The name to call it by."""
        return str(self.get("name", ""))


class ToolPage(Raw):
    """One `ListToolsResult` page."""

    @property
    def tools(self) -> list[Tool]:
        """The tools on this page."""
        return [Tool(tool.raw) for tool in _elements(self, "tools")]

    @property
    def next_cursor(self) -> str | None:
        """The cursor of the next page. An empty one is a cursor too."""
        cursor = self.get("nextCursor")
        return cursor if isinstance(cursor, str) else None


class Resource(Raw):
    """A `ReadResourceResult`."""

    @property
    def contents(self) -> list[Any]:
        """The resource's parts."""
        return [part.parse() for part in _elements(self, "contents")]

    @property
    def text(self) -> str:
        """The text parts, joined by line breaks."""
        return _joined_text(self, "contents")


class Health(Raw):
    """What a probe of a server found."""

    @property
    def state(self) -> HealthState:
        """Whether the server can be used."""
        return cast(HealthState, self.get("state"))

    @property
    def discover(self) -> Raw | None:
        """The `DiscoverResult`, when one was received."""
        return self.member("discover")
