"""The component's side of the WIT. Only the builder imports this, since it makes `wit_world`."""

import importlib
import io
import linecache
import random
import re
import sys
import traceback
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from componentize_py_types import Err
from wit_world.exports import nodes
from wit_world.imports import batch, context, interrupts, mcp, state

from ._errors import CallError, McpError, NodeError, NotFoundError, RefusedError, TransportError
from ._host import EncodedCall, EncodedEntry, Level, Outcome
from ._pack import Pack
from ._raw import Raw, encode, escape_surrogates

# The builder mounts each folder of sources under a number.
_MOUNT = re.compile(r"/\d+/")
_MAX_FRAMES = 20
_MAX_CAUSES = 5

# A run has only the modules that were imported while building, and Python imports these late.
_ENCODINGS = [
    "ascii",
    "cp1252",
    "idna",
    "latin_1",
    "unicode_escape",
    "utf_16",
    "utf_16_be",
    "utf_16_le",
    "utf_32",
    "utf_8_sig",
]
for _name in ["_strptime", *(f"encodings.{encoding}" for encoding in _ENCODINGS)]:
    importlib.import_module(_name)


# The builder's snapshot would give every run the same numbers from a generator with no seed.
_unseeded = weakref.WeakKeyDictionary({random._inst: None})
_seed = random.Random.seed


def _seed_and_note(self: random.Random, a: Any = None, version: int = 2) -> None:
    _unseeded.pop(self, None)
    if a is None:
        _unseeded[self] = None
    _seed(self, a, version)


random.Random.seed = _seed_and_note  # type: ignore[method-assign]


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


class _WitHost:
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


def _is_authors(path: str) -> bool:
    return bool(_MOUNT.match(path)) and "/packhost_sdk/" not in path


def _keep_sources() -> None:
    """A run has no files, so the lines that a traceback shows are read while building."""
    for module in list(sys.modules.values()):
        path = getattr(module, "__file__", None) or ""
        if path.startswith("/0/") and (lines := linecache.getlines(path)):
            linecache.cache[path] = (0, None, lines, path)


def _explain(error: BaseException, import_hint: str, causes: int = _MAX_CAUSES) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_authors(f.filename)]
    places = (
        f"\n  at {_MOUNT.sub('', frame.filename, 1)}:{frame.lineno}: {frame.line or frame.name}"
        for frame in reversed(frames[-_MAX_FRAMES:])
    )
    hint = f"; {import_hint}" if type(error) in (ModuleNotFoundError, LookupError) else ""
    cause = error.__cause__ if causes else None
    because = f"\ncaused by {_explain(cause, import_hint, causes - 1)}" if cause else ""
    return f"{type(error).__name__}: {error}{hint}{''.join(places)}{because}"


def _failure(error: BaseException) -> Any:
    try:
        if isinstance(error, NodeError):
            details = None if error.details is None else encode(error.details)
            return nodes.NodeError(str(error.code), escape_surrogates(str(error.message)), details)
    except (TypeError, ValueError) as unwritable:
        error = unwritable
    message = _explain(error, "a pack has only what is imported at the top of a file")
    return nodes.NodeError("node_failed", escape_surrogates(message), None)


class UnloadableError(Exception):
    """`packhost build` shows only the message of this, without the builder's own frames."""


def _pack_of(module: ModuleType) -> Pack:
    packs = {value for value in vars(module).values() if isinstance(value, Pack)}
    if len(packs) != 1:
        raise TypeError(f'{module.__name__}.py must have one `pack = Pack("its.name")`')
    return packs.pop()


def export(module: str, version: str, description: str) -> type:
    """The class that the builder exports as `nodes`, for the one `Pack` of a module."""
    try:
        pack = _pack_of(importlib.import_module(module))
        described = pack._describe(version, description or None)
    except SyntaxError as error:
        shown = "".join(traceback.format_exception_only(error))
        raise UnloadableError("\n" + _MOUNT.sub("", shown, 1)) from None
    except Exception as error:
        hint = "a pack has its own files, and the pure-Python `dependencies` of pyproject.toml"
        raise UnloadableError(_explain(error, hint)) from None
    _keep_sources()

    class Nodes:
        def describe(self) -> str:
            return described

        def invoke(self, node: str, text: str) -> str:
            for generator in list(_unseeded):
                _seed(generator, context.random_bytes(32))
            streams = [s for s in (sys.stdout, sys.stderr) if isinstance(s, io.TextIOWrapper)]
            for stream in streams:
                stream.reconfigure(line_buffering=True, errors="backslashreplace")
            try:
                return pack._invoke(_WitHost(), node, text, context.settings())
            except BaseException as error:
                raise Err(_failure(error)) from None
            finally:
                for stream in streams:
                    stream.flush()

    return Nodes
