"""Turns decorated functions into a pack's `describe` and `invoke`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args, get_type_hints, overload

from ._context import Context
from ._decode import DecodeError, decode
from ._errors import NodeError
from ._host import Host
from ._raw import Raw, encode
from ._schema import schema_of

Function = TypeVar("Function", bound=Callable[[Context[Any], Any], object])


@dataclass
class _Node:
    function: Callable[[Context[Any], Any], object]

    def hints(self) -> tuple[Any, Any, Any]:
        """The types of its settings, input and output."""
        hints = get_type_hints(self.function, include_extras=True)
        context, given = inspect.signature(self.function).parameters
        [settings] = get_args(hints.get(context)) or [Any]
        # A run that is given no input gets `{}`.
        taken = Any if hints.get(given) is type(None) else hints.get(given, Any)
        return settings, taken, hints.get("return", Any)


class Pack:
    """A pack, whose version and description are those of `pyproject.toml`.

    With `servers`, it reaches only those.
    """

    def __init__(self, name: str, *, servers: Sequence[str] | None = None) -> None:
        self.name = name
        self.servers = servers
        self._nodes: dict[str, _Node] = {}

    @overload
    def node(self, function: Function, /) -> Function: ...
    @overload
    def node(self, /, *, name: str) -> Callable[[Function], Function]: ...
    def node(self, function: Any = None, /, *, name: str | None = None) -> Any:
        """Makes `def f(ctx: Context, input: In) -> Out` a node, and leaves the function as it is.

        The node is named after the function, with `-` for `_`, unless `name` is given. The
        docstring is its description.
        """
        if function is None:
            return lambda function: self._add(function, name)
        return self._add(function, name)

    def _add(self, function: Function, name: str | None) -> Function:
        name = name or function.__name__.replace("_", "-")
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"node `{name}` is async: calls block, and `call_tools` makes several")
        if len(inspect.signature(function).parameters) != 2:
            raise TypeError(f"node `{name}` must take two arguments: (ctx, input)")
        if name in self._nodes:
            raise ValueError(f"two nodes are named `{name}`")
        self._nodes[name] = _Node(function)
        return function

    def _describe(self, version: str, description: str | None) -> str:
        nodes, settings = [], set()
        for name, node in self._nodes.items():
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
        wanted, given, _ = self._nodes[name].hints()
        try:
            context = Context(host, decode(wanted, Raw(settings), "settings"))
            value = decode(given, Raw(text), "input")
        except DecodeError as why:
            raise NodeError("validation_error", str(why)) from None
        return encode(self._nodes[name].function(context, value))
