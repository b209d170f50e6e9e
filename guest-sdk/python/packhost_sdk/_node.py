"""A function as a node: its types, and how it is run."""

import contextlib
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

from ._async_context import AsyncContext
from ._context import Context
from ._decode import DecodeError, decode
from ._errors import NodeError
from ._host import Host
from ._raw import Raw


class Node:
    """A sync or async function of a context and an input."""

    def __init__(self, name: str, function: Callable[[Any, Any], Any]) -> None:
        if len(inspect.signature(function).parameters) != 2:
            raise TypeError(f"node `{name}` must take two arguments: (ctx, input)")
        self.name = name
        self.function = function
        # A decorator may be a plain function that returns the coroutine of the one it wraps.
        layers = (function, inspect.unwrap(function))
        self._is_async = any(map(inspect.iscoroutinefunction, layers))

    def hints(self) -> tuple[Any, Any, Any]:
        """The types of its settings, input and output."""
        hints = get_type_hints(self.function, include_extras=True)
        context, given = inspect.signature(self.function).parameters
        context_hint = hints.get(context)
        if (get_origin(context_hint) or context_hint) is AsyncContext and not self._is_async:
            raise TypeError(f"node `{self.name}` takes an AsyncContext, so make it `async def`")
        [settings] = get_args(context_hint) or [Any]
        # A run that is given no input gets `{}`.
        taken = Any if hints.get(given) is type(None) else hints.get(given, Any)
        return settings, taken, hints.get("return", Any)

    def preload(self) -> None:
        """Imports what `run` will, since a run has only the modules that its build imported."""
        if self._is_async or "asyncio" in sys.modules:
            importlib.import_module("._async_runner", __package__)

    def run(self, host: Host, text: str, settings_text: str) -> Any:
        """Reads the input and the settings as the annotations say, and gives the output."""
        settings_hint, input_hint, _ = self.hints()
        try:
            settings = decode(settings_hint, Raw(settings_text), "settings")
            given = decode(input_hint, Raw(text), "input")
        except DecodeError as why:
            raise NodeError("validation_error", str(why)) from None
        if self._is_async:
            from ._async_runner import run_node

            return run_node(self.function, host, settings, given)
        with _asyncio_support(host):
            return self.function(Context(host, settings), given)


def _asyncio_support(host: Host) -> contextlib.AbstractContextManager[None]:
    """Lets a sync node call `asyncio.run`, if its pack uses asyncio at all."""
    if "asyncio" in sys.modules:
        # A builder may import asyncio after `preload` has found that the pack does not.
        with contextlib.suppress(ModuleNotFoundError):
            from ._async_runner import host_loops

            return host_loops(host)
    return contextlib.nullcontext()
