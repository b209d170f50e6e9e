"""Finds, during a build, the imports inside functions that would fail in a run."""

import ast
import importlib
import os
import sys
from collections.abc import Iterator

from ._explanations import explain_unloadable
from ._kept_files import DEPENDENCIES, modules_named_in, own_modules


def late_failures() -> Iterator[str]:
    """They are only warnings, since the pack may never get there, or may catch the error."""
    packages: set[str] = set()
    for path in sorted(own_modules()):
        packages.update(parts[0] for parts in modules_named_in(path))
        try:
            with open(path, "rb") as file:
                ast.parse(file.read(), path)
        except SyntaxError as error:
            yield explain_unloadable(error)
    # Some of these work without their compiled part, so only trying can tell.
    for package in filter(_has_compiled_part, sorted(packages - sys.modules.keys())):
        try:
            importlib.import_module(package)
        except Exception as error:
            yield explain_unloadable(error)


def _has_compiled_part(package: str) -> bool:
    files = (name for _, _, names in os.walk(f"{DEPENDENCIES}/{package}") for name in names)
    return any(name.endswith(".so") for name in files)
