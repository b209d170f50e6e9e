"""Read-only files in a component's memory, since a run is granted no folder.

They stand behind `open`, `os.stat` and their kin, so that `import`, `zoneinfo` and
`importlib.resources` need to know nothing of them.
"""

import errno
import importlib
import io
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

# Where each function is looked up, and the method of `MemoryFiles` that takes its place.
_REPLACED = {
    "open": ["builtins.open", "io.open", "_io.open", "tokenize._builtin_open"],
    "open_code": ["io.open_code", "_io.open_code"],
    "stat": ["os.stat", "os.lstat", "posix.stat", "posix.lstat"],
    "listdir": ["os.listdir", "posix.listdir"],
    "scandir": ["os.scandir", "posix.scandir"],
}
_open, _stat, _listdir, _scandir = io.open, os.stat, os.listdir, os.scandir


class _File(NamedTuple):
    compressed: bytes
    size: int


class _Entry(NamedTuple):
    """What `os.scandir` gives for each name."""

    name: str
    path: str

    def __fspath__(self) -> str:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path)

    def is_symlink(self) -> bool:
        return False

    def is_junction(self) -> bool:
        return False


class _Entries:
    """What `os.scandir` gives."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class MemoryFiles:
    """Files by their absolute paths."""

    def __init__(self) -> None:
        self.real_folders: tuple[str, ...] = ()
        """Those that the builder has mounted, which are used as they are."""
        self._files: dict[str, _File] = {}
        self._folders: dict[str, set[str]] = {}

    def keep(self, source: str, folder: str, name: str) -> None:
        """Copies the file `source` to `folder/name`. The name may have folders in it."""
        with _open(source, "rb") as file:
            content = file.read()
        for part in name.split("/"):
            self._folders.setdefault(folder, set()).add(part)
            folder = f"{folder}/{part}"
        self._files[folder] = _File(zlib.compress(content, level=1), len(content))

    def install(self) -> None:
        """Puts these files in place of the file system."""
        for method, places in _REPLACED.items():
            for place in places:
                module, name = place.split(".")
                setattr(importlib.import_module(module), name, getattr(self, method))

    def open(
        self,
        file: Any,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        closefd: bool = True,
        opener: Callable[[str, int], int] | None = None,
    ) -> Any:
        if self._is_real(file):
            return _open(file, mode, buffering, encoding, errors, newline, closefd, opener)
        if set(mode) & set("wax+"):
            raise _error(errno.EROFS, file)
        path = _absolute(file)
        if path not in self._files:
            raise _error(errno.EISDIR if path in self._folders else errno.ENOENT, file)
        content = io.BytesIO(zlib.decompress(self._files[path].compressed))
        content.name = os.fspath(file)
        return content if "b" in mode else io.TextIOWrapper(content, encoding, errors, newline)

    def open_code(self, path: str) -> Any:
        return self.open(path, "rb")

    def stat(self, path: Any, **options: Any) -> os.stat_result:
        if self._is_real(path):
            return _stat(path, **options)
        found = _absolute(path)
        if found in self._files:
            mode, size = stat.S_IFREG | 0o444, self._files[found].size
        elif found in self._folders:
            mode, size = stat.S_IFDIR | 0o555, 0
        else:
            raise _error(errno.ENOENT, path)
        return os.stat_result((mode, hash(found), 0, 1, 0, 0, size, 0, 0, 0))

    def listdir(self, path: Any = ".") -> list[str]:
        if self._is_real(path):
            return _listdir(path)
        found = _absolute(path)
        if found not in self._folders:
            raise _error(errno.ENOTDIR if found in self._files else errno.ENOENT, path)
        return sorted(self._folders[found])

    def scandir(self, path: Any = ".") -> Any:
        if self._is_real(path):
            return _scandir(path)
        names = self.listdir(path)
        return _Entries(_Entry(name, os.path.join(path, name)) for name in names)

    def _is_real(self, path: Any) -> bool:
        if isinstance(path, int):
            return True
        return any(f"{_absolute(path)}/".startswith(f"{real}/") for real in self.real_folders)


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


def _error(code: int, path: Any) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))
