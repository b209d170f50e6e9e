"""The component's export, `nodes`. `packhost build` takes two snapshots of it.

The first is of this module alone, and serves every pack. The second is taken after a first
`invoke`, which loads one pack's own modules.
"""

import contextlib
import importlib
import json
import os
import random
import sys
import weakref
from types import ModuleType
from typing import Any

from componentize_py_types import Err
from wit_world.exports import nodes
from wit_world.imports import context

from ._errors import NodeError
from ._explanations import explain, explain_unloadable
from ._kept_files import (
    DEPENDENCIES,
    PACK,
    keep_dependencies,
    keep_interpreters_files,
    keep_own_modules,
)
from ._late_imports import late_failures
from ._memory_files import MemoryFiles
from ._pack import Pack
from ._raw import encode, escape_surrogates
from ._streams import Streams
from ._wit_host import WitHost

# Python imports these late, and a run would have to compile them each time.
for _name in ["_strptime", "encodings.ascii", "encodings.latin_1", "encodings.utf_8_sig"]:
    importlib.import_module(_name)

# A mounted folder's descriptor follows those of the standard streams.
_FIRST_MOUNT_DESCRIPTOR = 3

_streams = Streams(divert=lambda text: context.log(context.Level.INFO, text))
_files = MemoryFiles()
keep_interpreters_files(_files)

# A snapshot would give every run the same numbers from a generator with no seed.
_unseeded = weakref.WeakKeyDictionary({random._inst: None})
_seed = random.Random.seed


def _seed_and_note(self: random.Random, a: Any = None, version: int = 2) -> None:
    _unseeded.pop(self, None)
    if a is None:
        _unseeded[self] = None
    _seed(self, a, version)


random.Random.seed = _seed_and_note  # type: ignore[method-assign]

_pack: Pack | None = None
_description = ""


class Nodes:
    """What the builder exports."""

    def describe(self) -> str:
        return _description

    def invoke(self, node: str, text: str) -> str:
        if _pack is None:
            _load(**json.loads(text))
            return "null"
        for generator in list(_unseeded):
            _seed(generator, context.random_bytes(32))
        try:
            return _pack._invoke(WitHost(), node, text, context.settings())
        except BaseException as error:
            raise Err(_failure(error)) from None
        finally:
            _streams.flush()


def _load(module: str, version: str, description: str | None) -> None:
    global _pack, _description
    mounts = (PACK, DEPENDENCIES)
    _files.real_folders = mounts
    _files.install()
    sys.path[:] = [os.path.dirname(json.__path__[0]), *mounts]
    # Python trusts a cached file if the size and the second match, and saves can be quicker.
    sys.pycache_prefix = "/nowhere"
    sys.dont_write_bytecode = True
    try:
        _pack = _pack_of(importlib.import_module(module))
        _description = _pack._describe(version, description or None)
        for failure in late_failures():
            print(f"warning: an import inside a function will fail: {failure}")
        keep_own_modules(_files)
        keep_dependencies(_files)
    except BaseException as error:
        message = escape_surrogates(explain_unloadable(error))
        raise Err(nodes.NodeError("unloadable", message, None)) from None
    finally:
        _streams.end_diversion()
    _files.real_folders = ()
    importlib.invalidate_caches()
    # A run that used one of the builder's handles would be stopped.
    for descriptor, _ in enumerate(mounts, _FIRST_MOUNT_DESCRIPTOR):
        with contextlib.suppress(OSError):
            os.close(descriptor)


def _pack_of(module: ModuleType) -> Pack:
    packs = {value for value in vars(module).values() if isinstance(value, Pack)}
    if len(packs) != 1:
        raise TypeError(f'{module.__name__}.py must have one `pack = Pack("its.name")`')
    return packs.pop()


def _failure(error: BaseException) -> Any:
    try:
        if isinstance(error, NodeError):
            details = None if error.details is None else encode(error.details)
            return nodes.NodeError(str(error.code), escape_surrogates(str(error.message)), details)
    except (TypeError, ValueError) as unwritable:
        error = unwritable
    return nodes.NodeError("node_failed", escape_surrogates(explain(error)), None)
