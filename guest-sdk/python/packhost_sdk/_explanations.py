"""Puts an exception into words, with the author's own lines."""

import os
import traceback

from ._kept_files import DEPENDENCIES, PACK

_MAX_FRAMES = 20
_MAX_CAUSES = 5
_NO_MODULE = (
    "a pack has the standard library, the modules of its own that an `import` names, "
    "and the pure-Python `dependencies` of pyproject.toml"
)
_NO_FILE = (
    "a run cannot read the pack's folder, so read the file during the build: "
    "at the top of a module that is not imported inside a function"
)
_FOR_ANY_NATIVE = "use a pure-Python package in its place, or leave that work to an MCP server"
_FOR_PYDANTIC = "use dataclasses, which a node checks its input by, or depend on `pydantic<2`"


def explain(error: BaseException, causes: int = _MAX_CAUSES) -> str:
    """For an exception that ended a run."""
    frames = traceback.extract_tb(error.__traceback__)
    authors = [frame for frame in frames if frame.filename.startswith((PACK, DEPENDENCIES))]
    places = (
        f"\n  at {_shown(frame.filename)}:{frame.lineno}: {frame.line or frame.name}"
        for frame in reversed(authors[-_MAX_FRAMES:])
    )
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    cause = inner[0] if causes else None
    because = f"\ncaused by {explain(cause, causes - 1)}" if cause else ""
    return f"{type(error).__name__}: {error}{_hint(error)}{''.join(places)}{because}"


def explain_unloadable(error: BaseException) -> str:
    """For an exception that ended a build."""
    if isinstance(error, SyntaxError):
        return "".join(traceback.format_exception_only(error)).replace(f"{PACK}/", "", 1)
    if package := _native_package(error):
        fix = _FOR_PYDANTIC if package == "pydantic_core" else _FOR_ANY_NATIVE
        return f"the dependency `{package}` is native code, which cannot run in a pack; {fix}"
    return explain(error)


def _shown(path: str) -> str:
    """Without its mount."""
    return path.split("/", 2)[2]


def _hint(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"; {_NO_MODULE}"
    is_in_pack = isinstance(error, FileNotFoundError) and str(error.filename).startswith(PACK)
    was_loaded = not os.path.exists(f"{PACK}/pyproject.toml")
    return f"; {_NO_FILE}" if is_in_pack and was_loaded else ""


def _native_package(error: BaseException | None) -> str | None:
    """The package whose compiled module could not be imported. Some raise their own error then."""
    for _ in range(_MAX_CAUSES):
        if error is None:
            break
        if isinstance(error, ImportError) and error.name:
            # With `from a import b`, either may be the compiled one.
            modules = [error.name, f"{error.name}.{getattr(error, 'name_from', None)}"]
            if any(map(_is_compiled, modules)):
                return error.name.partition(".")[0]
        error = error.__cause__ or error.__context__
    return None


def _is_compiled(module: str) -> bool:
    *packages, name = module.split(".")
    folder = "/".join([DEPENDENCIES, *packages])
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return any(file.startswith(f"{name}.") and file.endswith(".so") for file in files)
