"""Turns decorated functions into a pack's `describe` and `invoke`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from ._errors import NodeError
from ._host import Host
from ._node import Node
from ._raw import encode
from ._schema import schema_of

Function = TypeVar("Function", bound=Callable[[Any, Any], object])


class Pack:
    """A pack, whose version and description are those of `pyproject.toml`.

    With `servers`, it reaches only those.
    """

    def __init__(self, name: str, *, servers: Sequence[str] | None = None) -> None:
        self.name = name
        self.servers = servers
        self._nodes: dict[str, Node] = {}

    @overload
    def node(self, function: Function, /) -> Function: ...
    @overload
    def node(self, /, *, name: str) -> Callable[[Function], Function]: ...
    def node(self, function: Any = None, /, *, name: str | None = None) -> Any:
        """Makes `def f(ctx: Context, input: In) -> Out` a node, and leaves the function as it is.

        The node is named after the function, with `-` for `_`, unless `name` is given. The
        docstring is its description. An `async def` gets an `AsyncContext`.
        """
        if function is None:
            return lambda function: self._add(function, name)
        return self._add(function, name)

    def _add(self, function: Function, name: str | None) -> Function:
        name = name or function.__name__.replace("_", "-")
        node = Node(name, function)
        if name in self._nodes:
            raise ValueError(f"two nodes are named `{name}`")
        self._nodes[name] = node
        return function

    def _describe(self, version: str, description: str | None) -> str:
        nodes, settings = [], set()
        for name, node in self._nodes.items():
            node.preload()
            wanted, given, returned = node.hints()
            settings |= {wanted} - {Any}
            try:
                schemas = {"inputSchema": schema_of(given), "outputSchema": schema_of(returned)}
            except TypeError as why:
                raise TypeError(f"node `{name}`: {why}") from None
            nodes.append({"name": name, "description": inspect.getdoc(node.function), **schemas})
        if len(settings) > 1:
            raise TypeError("the nodes of a pack share one type of settings: Context[Settings]")
        about = {"name": self.name, "version": version, "description": description}
        schema = schema_of(settings.pop()) if settings else None
        return encode({**about, "servers": self.servers, "settingsSchema": schema, "nodes": nodes})

    def _invoke(self, host: Host, name: str, text: str, settings: str) -> str:
        if name not in self._nodes:
            raise NodeError("not_found", f"no node `{name}`")
        return encode(self._nodes[name].run(host, text, settings))
