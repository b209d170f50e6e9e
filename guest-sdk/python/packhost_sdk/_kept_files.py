"""Chooses the files that a run can still read, which are built into the component."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator

from ._memory_files import MemoryFiles

PACK = "/pack"
"""Where `packhost build` mounts the pack's folder."""
DEPENDENCIES = "/dependencies"
"""Where it mounts what pip installed."""

_TIME_ZONES = "/usr/share/zoneinfo"
# They need a screen, a terminal or pip.
_USELESS = {"_pyrepl", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle.py", "turtledemo"}
_NOT_READ_BY_PYTHON = (".so", ".pyc", ".pyi", ".pyx", ".c", ".h", ".a")
# Every run carries these files, so a package with more keeps only what the build imported.
_MAX_PACKAGE_SIZE = 8 << 20


def keep_interpreters_files(files: MemoryFiles) -> None:
    """The standard library, the SDK and the time zones."""
    library = os.path.dirname(ast.__file__)
    for name in _names_in(library):
        if name.split("/")[0] not in _USELESS:
            files.keep(f"{library}/{name}", library, name)
    sdk = os.path.dirname(__file__)
    for name in _names_in(sdk):
        files.keep(f"{sdk}/{name}", os.path.dirname(sdk), f"{__package__}/{name}")
    _keep_time_zones(files)


def keep_dependencies(files: MemoryFiles) -> None:
    """Their data, and the modules that they have yet to import."""
    imported = _imported_files()
    packages: dict[str, list[str]] = {}
    for name in _names_in(DEPENDENCIES):
        if f"{DEPENDENCIES}/{name}" not in imported:
            packages.setdefault(name.split("/")[0], []).append(name)
    for names in packages.values():
        if sum(os.path.getsize(f"{DEPENDENCIES}/{name}") for name in names) <= _MAX_PACKAGE_SIZE:
            for name in names:
                files.keep(f"{DEPENDENCIES}/{name}", DEPENDENCIES, name)


def own_modules() -> set[str]:
    """The paths of those that an `import` names. Any other file in the folder may be a secret."""
    found = {path for path in _imported_files() if path.startswith(f"{PACK}/")}
    unread = sorted(found)
    while unread:
        path = unread.pop()
        named = set(_own_files_named_in(path)) - found
        found |= named
        unread += sorted(named)
    return found


def keep_own_modules(files: MemoryFiles) -> None:
    for path in sorted(own_modules()):
        files.keep(path, PACK, path.removeprefix(f"{PACK}/"))


def _keep_time_zones(files: MemoryFiles) -> None:
    # These are pytz's, since dateutil takes the slimmer files of `tzdata` for UTC, in silence.
    pytz = importlib.util.find_spec("pytz")
    if pytz is None or pytz.origin is None:
        raise ModuleNotFoundError("the builder has no pytz")
    zones = f"{os.path.dirname(pytz.origin)}/zoneinfo"
    for name in _names_in(zones):
        files.keep(f"{zones}/{name}", _TIME_ZONES, name)


def _names_in(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        for name in names:
            if not name.endswith(_NOT_READ_BY_PYTHON):
                yield f"{parent}/{name}".removeprefix(f"{folder}/")


def _imported_files() -> set[str]:
    # `getattr` would wake a module that loads itself on first use.
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    return {path for module in modules if isinstance(path := module.get("__file__"), str)}


def _own_files_named_in(path: str) -> Iterator[str]:
    for parts in modules_named_in(path):
        for length in range(1, len(parts) + 1):
            stem = "/".join([PACK, *parts[:length]])
            yield from filter(os.path.isfile, [f"{stem}.py", f"{stem}/__init__.py"])


def modules_named_in(path: str) -> Iterator[list[str]]:
    """Each as the parts of its name."""
    with open(path, "rb") as file:
        source = file.read()
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Whatever imports it will say so.
        return
    own_name = path.removeprefix(f"{PACK}/").split("/")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = own_name[: -node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*package, *module, alias.name] for alias in node.names)
